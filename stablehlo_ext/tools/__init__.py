"""Ways in: the command line, lit, notebooks and JAX."""
