"""Released import paths. Each module re-exports its names from the folder that holds them."""
