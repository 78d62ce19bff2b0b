"""Testing a real kernel against its declaration: `check` and `opcheck`."""
