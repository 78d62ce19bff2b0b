"""The IPython extension, and how modules and calls are displayed."""
