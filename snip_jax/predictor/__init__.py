"""Predicting a numeric property of a function from its formula alone (section 4 of the paper)."""
