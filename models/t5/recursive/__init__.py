"""Formats that are built from strings: recursive T5, and T5 for states that are only text."""
