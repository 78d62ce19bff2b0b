"""Contexts, diagnostics and lifetimes."""
