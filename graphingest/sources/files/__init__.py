"""Files as sources: their layout, the types of their columns, and their rows."""
