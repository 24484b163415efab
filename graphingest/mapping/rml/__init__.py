"""What RML adds to R2RML: logical sources, functions, and language and datatype maps. Also YARRRML."""
