"""Seeded generators of the databases that the cases read."""
