"""Worlds, episodes, file formats, generators and records. Knows no model."""
