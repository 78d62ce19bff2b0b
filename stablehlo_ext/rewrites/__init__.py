"""One driver, and a file for each family of ordinary ops that it rewrites."""
