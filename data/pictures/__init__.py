"""Draws states as SVG, for the playground, the report and notebooks."""
