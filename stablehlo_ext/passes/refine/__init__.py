"""Passes that prepare a module for XLA's shape refiner."""
