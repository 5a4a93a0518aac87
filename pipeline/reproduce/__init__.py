"""The tables of the two papers, and the runs that fill them."""
