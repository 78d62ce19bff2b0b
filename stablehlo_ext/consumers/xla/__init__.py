"""XLA's CPU client."""
