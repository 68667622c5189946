"""The recovery benchmark: snip-jax and its peers on the same problems, under one judge."""
