"""The keys that a source does not declare: finding them, and keeping what the user decides."""
