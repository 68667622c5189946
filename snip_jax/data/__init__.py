"""Synthetic pairs of a table and its formula, and the encoder's view of a table."""
