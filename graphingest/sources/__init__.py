"""Where rows come from: locations, schemas, selections and readers."""
