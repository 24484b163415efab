"""Care of what is stored: retention, roll-up, erasure, backup and checks."""
