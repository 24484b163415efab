"""SPARQL text as a tree. Oxigraph judges whether a query is valid, but does not expose what it parsed."""
