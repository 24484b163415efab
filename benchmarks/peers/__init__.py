"""The other tools, each set up as a careful user would set it up."""
