"""Pages for those who bring the data in."""
