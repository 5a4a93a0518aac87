"""TFX components: thin callers of the stage functions."""
