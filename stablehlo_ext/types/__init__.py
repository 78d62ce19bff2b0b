"""Dtypes, avals, shaped types and HLO shapes."""
