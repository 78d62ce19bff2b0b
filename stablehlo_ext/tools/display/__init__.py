"""What a notebook shows. Everything that comes from the IR is escaped."""
