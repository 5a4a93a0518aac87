"""Synthetic episodes in the SCONE worlds."""
