authors:
  - The snip-jax authors
name: snip-jax
description: |
  SNIP in JAX, joined to a compiled search that fits and edits formulas.
  Meidani, Shojaee, Reddy and Barati Farimani, ICLR 2024.
