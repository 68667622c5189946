"""SNIP's networks, the sampler and the weight files. Importing this package does not start JAX."""
