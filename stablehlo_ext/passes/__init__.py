"""The rewrite driver and the named passes that it runs."""
