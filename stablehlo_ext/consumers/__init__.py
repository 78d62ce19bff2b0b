"""What each compiler or runtime that takes a module lacks, and how to run on it."""
