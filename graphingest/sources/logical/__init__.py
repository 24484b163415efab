"""Files as RML reads them: each logical source is a table, with a column for each reference."""
