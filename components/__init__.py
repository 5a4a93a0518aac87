"""The pipeline's stages, as plain functions."""
