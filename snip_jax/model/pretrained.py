"""A trained model: tables and formulas to latents, and latents to formulas."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from snip_jax.data.config import DataConfig
from snip_jax.data.features import encode_table
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.model.compilation import use_compilation_cache
from snip_jax.model.config import ModelConfig
from snip_jax.model.network import Network, Params
from snip_jax.model.sampling import sample_tokens
from snip_jax.model.weights import Weights, read_weights

# Every call is padded to these sizes, so that each network compiles once.
TABLE_BATCH, FORMULA_BATCH = 4, 8
DECODER_LATENTS = 16
DECODER_SAMPLES = 1024

_encode_points = jax.jit(Network.encode_points, static_argnums=0)
_encode_tokens = jax.jit(Network.encode_tokens, static_argnums=0)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """SNIP's encoders and decoder with their parameters. Threads may share one."""

    network: Network
    params: Params

    def __repr__(self) -> str:
        count = sum(array.size for array in jax.tree.leaves(self.params))
        return f"<Model: {count:,} parameters, up to {self.data.max_variables} variables>"

    @property
    def config(self) -> ModelConfig:
        """The sizes of the networks, such as `latent`, and whether latents are `cosine`."""
        return self.network.config

    @property
    def data(self) -> DataConfig:
        """What the model reads, such as `max_variables` and `points`."""
        return self.network.data

    def encode_data(self, X: ArrayLike, y: ArrayLike) -> Float[np.ndarray, " latent"]:
        """The latent of a table of raw numbers, with any number of rows."""
        return self.encode_tables([(X, y)])[0]

    def encode_formula(self, formula: str | Formula) -> Float[np.ndarray, " latent"]:
        """The latent of a formula, written as SymPy prints it in x0, x1, ..."""
        return self.encode_formulas([formula])[0]

    def decode(
        self,
        z: ArrayLike,
        samples: int = 1,
        *,
        seed: int | np.random.Generator = 0,
        temperature: float = 1.0,
        columns: int | None = None,
    ) -> list[Formula]:
        """Formulas for one latent; `str` prints one. Their constants are still to be fitted."""
        return self.decode_latents(
            np.asarray(z)[None], samples, seed=seed, temperature=temperature, columns=columns
        )[0]

    def encode_tables(
        self, tables: Iterable[tuple[ArrayLike, ArrayLike]]
    ) -> Float[np.ndarray, "tables latent"]:
        """The latents of many (X, y)."""
        inputs = [encode_table(X, y, self.data) for X, y in tables]
        return self._encode(_encode_points, inputs, TABLE_BATCH)

    def encode_formulas(
        self, formulas: Iterable[str | Formula]
    ) -> Float[np.ndarray, "formulas latent"]:
        """The latents of many formulas."""
        return self.encode_tokens([self.tokens(formula) for formula in formulas])

    def encode_tokens(self, ids: ArrayLike) -> Float[np.ndarray, "formulas latent"]:
        """The latents of formulas that `tokens` has spelled."""
        tokens = np.asarray(ids, np.int32).reshape(-1, self.data.max_tokens)
        latents = np.empty((len(tokens), self.config.latent), np.float32)
        # Most formulas fit in half of the length, and then take half of the time.
        half = self.data.max_tokens // 2
        short = tokens[:, half] == self.data.vocabulary.pad
        for rows, length in ((short, half), (~short, None)):
            inputs = [(each,) for each in tokens[rows, :length]]
            latents[rows] = self._encode(_encode_tokens, inputs, FORMULA_BATCH)
        return latents

    def decode_latents(
        self,
        latents: ArrayLike,
        samples: int = 1,
        *,
        seed: int | np.random.Generator = 0,
        temperature: float = 1.0,
        columns: int | None = None,
    ) -> list[list[Formula]]:
        """`samples` formulas for each latent, in the first `columns` variables (default: any).

        A temperature of 0 takes the likeliest token at each step.
        """
        latents = np.asarray(latents, np.float32)
        columns = self.data.max_variables if columns is None else columns
        self._check_request(latents, samples, temperature, columns)
        random = np.random.default_rng(seed)
        sample = partial(
            sample_tokens,
            self.network,
            {"decoder": self.params["decoder"]},
            temperature=np.float32(temperature),
            columns=np.int32(columns),
        )
        formulas: list[Formula] = []
        for group in _slices(latents, DECODER_LATENTS):
            for owners in _slices(np.arange(len(group)).repeat(samples), DECODER_SAMPLES):
                uniforms = random.random((len(owners), self.data.max_tokens), np.float32)
                tokens = sample(
                    _pad(group, DECODER_LATENTS),
                    owners=_pad(owners.astype(np.int32), DECODER_SAMPLES),
                    uniforms=_pad(uniforms, DECODER_SAMPLES),
                    count=np.int32(len(owners)),
                )
                formulas += map(self.data.vocabulary.decode, np.asarray(tokens)[: len(owners)])
        return [formulas[i * samples : (i + 1) * samples] for i in range(len(latents))]

    def _check_request(
        self, latents: np.ndarray, samples: int, temperature: float, columns: int
    ) -> None:
        if "decoder" not in self.params:
            raise ValueError("These weights hold only encoders: load the whole training folder.")
        if latents.shape[1:] != (self.config.latent,) or not np.isfinite(latents).all():
            raise ValueError(
                f"A latent of this model is {self.config.latent} finite numbers, "
                "as encode_data and encode_formula return."
            )
        if samples < 0 or not temperature >= 0:
            raise ValueError("samples and temperature must be 0 or more.")
        if not 1 <= columns <= self.data.max_variables:
            raise ValueError(f"columns is {columns}: use 1 to {self.data.max_variables}.")

    def tokens(self, formula: str | Formula) -> Int[np.ndarray, " length"]:
        """A formula's padded ids, as the symbolic encoder reads them."""
        vocabulary, length = self.data.vocabulary, self.data.max_tokens
        ids = vocabulary.encode(formula if isinstance(formula, Formula) else parse(str(formula)))
        if len(ids) > length - 2:
            raise ValueError(
                f"The formula has {len(ids)} tokens, and this model reads at most {length - 2}."
            )
        padding = [vocabulary.pad] * (length - 2 - len(ids))
        return np.array([vocabulary.bos, *ids, vocabulary.eos, *padding], np.int32)

    def _encode(
        self, encoder: Callable[..., jax.Array], inputs: list[tuple], batch: int
    ) -> np.ndarray:
        latents = np.empty((len(inputs), self.config.latent), np.float32)
        for start in range(0, len(inputs), batch):
            group = inputs[start : start + batch]
            arrays = (_pad(np.stack(rows), batch) for rows in zip(*group, strict=True))
            encoded = np.asarray(encoder(self.network, self.params, *arrays))
            latents[start : start + len(group)] = encoded[: len(group)]
        return latents


def _slices(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _pad(rows: np.ndarray, size: int) -> np.ndarray:
    return rows.take(np.arange(size), axis=0, mode="clip")


def parameter_tree(weights: Weights) -> Params:
    """The arrays of a weight file, nested and in single precision."""
    return unflatten_dict({k: v.astype(np.float32) for k, v in weights.arrays.items()}, sep="/")


def load(name_or_path: str | os.PathLike[str] | Weights | None = None) -> Model:
    """The default model, shipped weights by name, a weight file, or a training folder's."""
    weights = name_or_path if isinstance(name_or_path, Weights) else read_weights(name_or_path)
    return _from_weights(weights)


@lru_cache(maxsize=1)
def _from_weights(weights: Weights) -> Model:
    use_compilation_cache()
    return Model(Network(weights.model, weights.data), jax.device_put(parameter_tree(weights)))
