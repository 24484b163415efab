"""The tables by the MySQL protocol, read-only, for BI tools."""
