"""The SVG and terminal primitives from which each world makes its picture."""
