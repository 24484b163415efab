"""The data store: files, rowsets and DuckDB."""
