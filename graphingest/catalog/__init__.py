"""What is known about datasets: the catalog, profiles and validation."""
