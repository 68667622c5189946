"""A vector for each subtree of a formula, built from the leaves up.

A Transformer must learn from examples which tokens are an operator's operands, and needs a block
for each level of the tree. This is told, and uses one small cell at every level.
"""

from __future__ import annotations

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from snip_jax.model.embedding import Ids, Lookup
from snip_jax.model.layers import Layer, unit_length

_STACK = 10  # subtrees that wait for their operator. Beyond these, the oldest is forgotten.

type Stack = tuple[Float[Array, "batch width"], ...]


class Cell(Layer):
    """One step of a stack machine that reads a prefix formula from its end."""

    @nn.compact
    def __call__(
        self, stack: Stack, node: Float[Array, "batch width"], arity: Int[Array, "batch 1"]
    ) -> tuple[Stack, Float[Array, "batch width"]]:
        """The stack with the node's subtree in place of its operands, and that subtree."""
        width, hidden = self.config.width, self.config.expansion * self.config.width
        left, right = stack[0] * (arity > 0), stack[1] * (arity > 1)
        inputs = jnp.concatenate([node, left, right], axis=-1)
        # Gated, since what a subtree does is so often a product, of signs for one.
        gate, value = jnp.split(self.dense(2 * hidden, "up")(inputs), 2, axis=-1)
        subtree = node + left / 2 + self.dense(width, "down")(nn.silu(gate) * value)
        subtree = unit_length(subtree) * width**0.5
        rest = (*stack, jnp.zeros_like(node))
        below = (
            jnp.where(arity == 0, rest[i], jnp.where(arity == 1, rest[i + 1], rest[i + 2]))
            for i in range(_STACK - 1)
        )
        return (subtree, *below), subtree


class SubtreeEmbedding(Layer):
    """A number's three tokens take one place, and any nodes past the last place share it.

    Attributes:
        arities: By token id, for those that start a node. BOS has the formula as its operand.
    """

    ids: Ids
    arities: tuple[int, ...]

    @nn.compact
    def __call__(
        self, tokens: Int[Array, "batch length"], lengths: Int[Array, " batch"]
    ) -> tuple[Float[Array, "batch nodes width"], Int[Array, " batch"]]:
        """The vectors, and how many of them each formula has."""
        config, compute, count = self.config, self.compute, self.config.symbolic_nodes
        present = jnp.arange(tokens.shape[1]) < lengths[:, None]
        starts = present & (tokens < len(self.arities))
        places = jnp.minimum(starts.cumsum(axis=1, dtype=jnp.int32), count) - 1
        shares = jax.nn.one_hot(places, count, dtype=jnp.int32) * present[..., None]
        embedded = Lookup(config, compute, self.ids, config.width, name="tokens")(tokens)
        nodes = jnp.einsum("bln,blw->bnw", shares.astype(compute.dtype), embedded)
        arities = jnp.array(self.arities).take(tokens, mode="fill", fill_value=0)
        arities = (shares * arities[..., None]).sum(axis=1)

        walk = nn.scan(
            Cell,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=1,
            out_axes=1,
            reverse=True,
        )
        empty = (jnp.zeros_like(nodes[:, 0]),) * _STACK
        _, subtrees = walk(config, compute, name="cell")(empty, nodes, arities[..., None])
        where = Lookup(config, compute, Ids(count), config.width, name="positions")
        return subtrees + where(jnp.arange(count)[None]), places[:, -1] + 1
