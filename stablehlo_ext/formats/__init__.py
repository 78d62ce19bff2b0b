"""Reading and writing modules as text, bytecode, portable artifacts, HLO and JAX exports."""
