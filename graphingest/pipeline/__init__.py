"""Ingesting, publishing, converting and removing."""
