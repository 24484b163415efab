"""Rules, their R2RML form, and their compilation to SQL."""
