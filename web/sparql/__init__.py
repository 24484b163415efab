"""The SPARQL 1.1 Protocol for queries, and the reading part of the Graph Store Protocol."""
