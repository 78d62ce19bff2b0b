"""Contexts, diagnostics, object lifetimes and the child process."""
