"""Reading a user's R2RML document, and resolving it against a source."""
