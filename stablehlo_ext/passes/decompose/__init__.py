"""Passes that rewrite an op into simpler StableHLO ops, for any consumer."""
