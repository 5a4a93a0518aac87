"""Worlds as batched array operations."""
