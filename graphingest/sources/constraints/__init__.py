"""A database's enums and CHECK constraints, as conditions that SHACL can state."""
