"""Every saved form of a module, in and out."""
