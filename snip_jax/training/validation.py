"""Scores on a fixed set of pairs that training never draws."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from snip_jax.data.generator import generate
from snip_jax.model.network import Network, Params
from snip_jax.training.mesh import by_rows, replicated
from snip_jax.training.objectives import Arrays


class Validation:
    """The same pairs for every seed. Their seeds are shorter than those of the training stream."""

    def __init__(self, network: Network, mesh: Mesh, batches: int, batch_size: int) -> None:
        data = replace(network.data, near_misses=0.0)
        self._batches = [generate(data, (i,), batch_size) for i in range(batches)]
        self._score = jax.jit(partial(_score_pairs, network), out_shardings=replicated(mesh))
        self._rows = by_rows(mesh)

    def __call__(self, params: Params) -> dict[str, float]:
        """Retrieval accuracy, the decoder's nats a token and a formula, and formulas recovered."""
        if not self._batches:
            return {}
        scored = [self._score(params, jax.device_put(b, self._rows)) for b in self._batches]
        scores = {name: np.concatenate([s[name] for s in scored]) for name in scored[0]}
        tokens = np.concatenate([batch["tokens"] for batch in self._batches])
        nearest = (scores["numeric"] @ scores["symbolic"].T).argmax(axis=1)
        return {
            # Two tables may have the same formula, and then either is a hit.
            "validation_retrieval": float((tokens[nearest] == tokens).all(axis=1).mean()),
            "validation_decoder_loss": float(scores["nats"].sum() / scores["length"].sum()),
            "validation_formula_nats": float(scores["nats"].mean()),
            "validation_recovered": float(scores["recovered"].mean()),
        }


def _score_pairs(network: Network, params: Params, batch: Arrays) -> Arrays:
    """A formula is recovered if each token is the likeliest, the digits of constants aside."""
    tokens, vocabulary = batch["tokens"], network.data.vocabulary
    numeric = network.encode_points(params, batch["points"], batch["point_mask"])
    logits, targets = network.logits(params, numeric, tokens), network.next_tokens(tokens)
    grammar = vocabulary.grammar
    digit = jnp.asarray(grammar.next_kind != grammar.next_kind[vocabulary.bos])[tokens]
    right = (logits.argmax(axis=-1) == targets) | digit | (targets == vocabulary.pad)
    return {
        "numeric": numeric,
        "symbolic": network.encode_tokens(params, tokens),
        "nats": network.nats(params, numeric, tokens).sum(axis=1),
        "length": (targets != vocabulary.pad).sum(axis=1),
        "recovered": right.all(axis=1),
    }
