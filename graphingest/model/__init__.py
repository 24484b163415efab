"""The description of a dataset, and the OWL, SHACL and rules made from it."""
