"""A graph's classes as tables, and SQL on them."""
