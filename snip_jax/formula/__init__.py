"""Formulas: operators, trees, evaluation, tokens and text. Nothing here imports JAX."""
