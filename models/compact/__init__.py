"""The compact policies: one for worlds that are a grid, and one for worlds that are a row."""
