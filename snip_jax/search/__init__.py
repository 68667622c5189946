"""The search: from a table to a front of formulas. Only the swarm imports JAX."""
