"""Passes that convert other dialects to StableHLO."""
