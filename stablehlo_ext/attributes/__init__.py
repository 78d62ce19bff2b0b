"""Literals, layouts, windows and collectives."""
