"""Alembic migrations. The revision of each is the format version that it leads to."""
