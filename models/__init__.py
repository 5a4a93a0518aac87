"""Keras models, the loops that train and decode them, and their export."""
