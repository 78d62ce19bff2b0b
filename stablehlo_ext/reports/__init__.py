"""Summaries and diffs of modules, as text and as HTML."""
