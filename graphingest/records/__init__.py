"""The workspace's records in SQLite."""
