"""Pages for those who use the data."""
