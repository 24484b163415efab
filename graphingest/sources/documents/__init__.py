"""JSON and XML: streaming readers, and the tables that nested records become."""
