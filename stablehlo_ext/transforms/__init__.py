"""Checks and rewrites of whole modules."""
