"""Benchmarks of snip-jax. Run each from the repository root, as `python -m experiments.NAME`."""
