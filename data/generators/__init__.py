"""Seeded datasets."""
