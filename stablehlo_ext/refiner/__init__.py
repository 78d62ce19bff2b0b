"""XLA's shape refiner, called in the child process."""
