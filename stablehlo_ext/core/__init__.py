"""Contexts, diagnostics and files."""
