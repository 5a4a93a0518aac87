"""Infers the actions and states that a label budget withholds."""
