"""Emulating the element types that a consumer lacks in those that it has."""
