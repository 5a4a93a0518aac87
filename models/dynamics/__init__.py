"""A world whose rules are learned from recorded transitions."""
