"""Making a backup of a workspace that is in use, and restoring one."""
