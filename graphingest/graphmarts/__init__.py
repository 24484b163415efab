"""Graphmarts: layers of steps that blend editions and derive more triples from them."""
