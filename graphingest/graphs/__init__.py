"""Graphs as lists of components: comparing and exporting them."""
