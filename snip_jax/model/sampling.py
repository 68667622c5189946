"""Drawing formulas from the decoder, with a key-value cache and a grammar mask.

A fixed number of lanes each write one formula, and a lane that finishes takes the next. So the
work follows the mean length of the formulas and not the longest, and one compiled loop serves
any number of samples.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from snip_jax.formula.tokens import Grammar
from snip_jax.model.embedding import Ids
from snip_jax.model.layers import KeysAndValues
from snip_jax.model.network import Network, Params

LANES = 16  # enough rows for quick matrix products, and few enough for the caches to stay near
COLDEST = 1e-6  # a temperature of 0 takes the likeliest token


class _Lanes(NamedTuple):
    """The sampler's state. A lane whose job is past the last one idles."""

    job: Int[Array, " lanes"]
    token: Int[Array, " lanes"]
    position: Int[Array, " lanes"]
    owed: Int[Array, " lanes"]
    caches: list[KeysAndValues]
    next_job: Int[Array, ""]
    written: Int[Array, "jobs length"]


def allowed_tokens(
    grammar: Grammar,
    previous: Int[Array, " lanes"],
    owed: Int[Array, " lanes"],
    room: Int[Array, " lanes"],
    columns: Int[Array, ""],
    among: Int[np.ndarray, " tokens"] | slice = slice(None),
) -> Bool[Array, "lanes tokens"]:
    """The tokens that continue a formula in the first `columns` variables, with `room` left."""
    growth, kind, _, column = (jnp.asarray(table[among]) for table in grammar)
    fits = owed[:, None] + growth <= room[:, None]
    return (kind == jnp.asarray(grammar.next_kind)[previous, None]) & (column < columns) & fits


def _invert(
    logits: Float[Array, "lanes choices"],
    allowed: Bool[Array, "lanes choices"] | bool,
    uniform: Float[Array, " lanes"],
    temperature: Float[Array, ""],
) -> tuple[Int[Array, " lanes"], Float[Array, " lanes"]]:
    """Invert the distribution function: a choice, and how far into its share the number fell.

    Rounding never lets a forbidden choice through.
    """
    logits = jnp.where(allowed, jnp.nan_to_num(logits), -jnp.inf)
    odds = jnp.exp((logits - logits.max(axis=1, keepdims=True)) / jnp.maximum(temperature, COLDEST))
    running = jnp.where(odds > 0, odds.cumsum(axis=1), -1)
    goal = uniform * running.max(axis=1)
    choice = (running >= goal[:, None]).argmax(axis=1).astype(jnp.int32)
    chosen = jnp.arange(len(choice)), choice
    return choice, jnp.clip(1 - (running[chosen] - goal) / odds[chosen], 0, 1)


def draw_token(
    ids: Ids,
    scores: Float[Array, "lanes rows"],
    allowed: Bool[Array, "lanes rows"],
    uniform: Float[Array, " lanes"],
    temperature: Float[Array, ""],
) -> Int[Array, " lanes"]:
    """One token a lane. The grammar allows all mantissas or none, so they are drawn by digit."""
    token = jnp.asarray(ids.of_rows)[_invert(scores, allowed, uniform, temperature)[0]]
    if ids.first_mantissa is None:
        return token
    mantissa = jnp.zeros_like(token)
    for place in ids.split(scores)[1:-1]:
        digit, uniform = _invert(place, True, uniform, temperature)
        mantissa = 10 * mantissa + digit
    return token + jnp.where(token == ids.first_mantissa, mantissa, 0)


@partial(jax.jit, static_argnums=0)
def sample_tokens(
    network: Network,
    params: Params,
    latents: Float[Array, "latents latent"],
    *,
    owners: Int[Array, " jobs"],
    uniforms: Float[Array, "jobs length"],
    count: Int[Array, ""],
    temperature: Float[Array, ""],
    columns: Int[Array, ""],
) -> Int[Array, "jobs length"]:
    """One padded formula, from BOS to EOS, for each of the first `count` jobs.

    Job i decodes `latents[owners[i]]`, and its only randomness is `uniforms[i]`.
    """
    decoder, vocabulary, length = network.decoder, network.data.vocabulary, network.data.max_tokens
    grammar, ids = vocabulary.grammar, decoder.ids
    call: Callable[..., Any] = partial(decoder.apply, {"params": params["decoder"]})
    memories = call(latents, method="remember")

    def advance(lanes: _Lanes) -> _Lanes:
        job = jnp.minimum(lanes.job, count - 1)
        memory = jax.tree.map(lambda x: x[owners[job]], memories)
        scores, caches = call(memory, lanes.caches, lanes.token, lanes.position, method="step")
        position = lanes.position + 1
        room = length - 2 - position
        allowed = allowed_tokens(grammar, lanes.token, lanes.owed, room, columns, ids.of_rows)
        token = draw_token(ids, scores, allowed, uniforms[job, position], temperature)
        owed = lanes.owed + jnp.asarray(grammar.growth)[token]
        done = owed == 0
        row = jnp.where(lanes.job < count, lanes.job, len(owners))
        written = lanes.written.at[row, position].set(token, mode="drop")
        ending = jnp.where(done, vocabulary.eos, vocabulary.pad)
        return _Lanes(
            job=jnp.where(done, lanes.next_job + done.cumsum(dtype=jnp.int32) - 1, lanes.job),
            token=jnp.where(done, vocabulary.bos, token),
            position=jnp.where(done, 0, position),
            owed=jnp.where(done, 1, owed),
            caches=caches,
            next_job=lanes.next_job + done.sum(dtype=jnp.int32),
            written=written.at[row, position + 1].set(ending, mode="drop"),
        )

    start = _Lanes(
        job=jnp.arange(LANES, dtype=jnp.int32),
        token=jnp.full(LANES, vocabulary.bos, jnp.int32),
        position=jnp.zeros(LANES, jnp.int32),
        owed=jnp.ones(LANES, jnp.int32),
        caches=decoder.empty_caches(LANES),
        next_job=jnp.int32(LANES),
        written=jnp.full(uniforms.shape, vocabulary.pad, jnp.int32).at[:, 0].set(vocabulary.bos),
    )
    return jax.lax.while_loop(lambda lanes: (lanes.job < count).any(), advance, start).written
