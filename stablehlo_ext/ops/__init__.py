"""Building and reading single operations."""
