"""`PropertyPredictor`: the scikit-learn face of property prediction."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from snip_jax.formula.tree import Formula
from snip_jax.model.pretrained import Model, load
from snip_jax.predictor.tuning import Examples, Tuner, new_head

type Formulas = Iterable[str | Formula] | Int[np.ndarray, "formulas length"]

ENCODERS = ("frozen", "finetuned", "scratch")
# The examples kept back to choose the learning rate and the step to stop at.
VALIDATION_SHARE = 0.2
MAX_VALIDATION = 1000
MIN_EXAMPLES = 5
# Fine-tuning takes this share of each rate: those that suit a new network undo a trained one.
_GENTLE = 0.1


class PropertyPredictor(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor whose inputs are formulas: the symbolic encoder and a small head.

    Formulas are text in x0, x1, ... or `Formula` objects. An array of their `model.tokens` serves
    too, and saves reading the same ones for every fit.

    Args:
        model: A loaded model, or what `snip_jax.load` takes. It is never changed.
        encoder: "frozen" trains the head alone. "finetuned" goes on to train the encoder with it.
            "scratch" trains both from random weights.
        learning_rates: Each is tried, and the best on the validation examples is kept.
            Fine-tuning takes a tenth of each.
        max_steps: The most steps at each learning rate, rounded up to a multiple of 20.
        batch_size: The examples in a step.
        random_state: The seed of the validation split, the first weights and the batches.

    Attributes:
        learning_rate_: The rate that was kept; 0 if no step improved on the starting point.
        steps_: The step that was kept.
        validation_nmse_: The validation examples' squared error over the variance of all values.
    """

    def __init__(
        self,
        model: Model | str | os.PathLike[str] | None = None,
        encoder: str = "frozen",
        *,
        learning_rates: Sequence[float] = (2e-4, 1e-3),
        max_steps: int = 2000,
        batch_size: int = 128,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.encoder = encoder
        self.learning_rates = learning_rates
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.random_state = random_state

    def fit(self, formulas: Formulas, values: ArrayLike) -> Self:
        """Learn one number for each formula."""
        self._check_settings()
        model = self.model if isinstance(self.model, Model) else load(self.model)
        tokens = _tokens(model, formulas)
        targets, mean, deviation = _standardise(values, len(tokens))
        rng = np.random.default_rng(self.random_state)
        held = min(round(VALIDATION_SHARE * len(tokens)), MAX_VALIDATION)
        validation, training = np.split(rng.permutation(len(tokens)), [held])

        def split(inputs: np.ndarray) -> tuple[Examples, Examples]:
            return (
                Examples(inputs[training], targets[training]),
                Examples(inputs[validation], targets[validation]),
            )

        tuner = Tuner(model.network, self.batch_size, self.max_steps, self.learning_rates)
        scratch = self.encoder == "scratch"
        source = model.network.init(int(rng.integers(2**32))) if scratch else model.params
        params = {"symbolic": source["symbolic"], "head": new_head(model.config.latent, rng)}
        # The head comes first in fine-tuning too: a random one's gradients would harm the encoder.
        if not scratch:
            latents, _ = tuner.apply(params, tokens)
            best = tuner.tune({"head": params["head"]}, *split(latents), rng)
            params |= best.params
            tuner = replace(tuner, learning_rates=[_GENTLE * rate for rate in self.learning_rates])
        if self.encoder != "frozen":
            best = tuner.tune(params, *split(tokens), rng)
            params = best.params
        self.model_, self.tuner_, self.params_ = model, tuner, params
        self.mean_, self.deviation_ = mean, deviation
        self.learning_rate_, self.steps_ = best.learning_rate, best.step
        self.validation_nmse_ = best.error
        return self

    def predict(self, formulas: Formulas) -> Float[np.ndarray, " formulas"]:
        """The property of each formula."""
        return self._apply(formulas)[1].astype(float) * self.deviation_ + self.mean_

    def encode(self, formulas: Formulas) -> Float[np.ndarray, "formulas latent"]:
        """The latents that the head reads, from the encoder as `fit` left it."""
        return self._apply(formulas)[0]

    def _apply(self, formulas: Formulas) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        return self.tuner_.apply(self.params_, _tokens(self.model_, formulas))

    def _check_settings(self) -> None:
        if self.encoder not in ENCODERS:
            raise ValueError(f"encoder is {self.encoder!r}: use one of {', '.join(ENCODERS)}.")
        for name in ("max_steps", "batch_size"):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < 1:
                raise ValueError(f"{name} is {value!r}: use a whole number from 1 up.")
        rates = np.asarray(self.learning_rates, float)
        if rates.ndim != 1 or not rates.size or not (np.isfinite(rates) & (rates > 0)).all():
            raise ValueError("learning_rates must list positive numbers, such as [1e-4, 1e-3].")


def _tokens(model: Model, formulas: Formulas) -> Int[np.ndarray, "formulas length"]:
    if isinstance(formulas, np.ndarray) and formulas.dtype.kind == "i" and formulas.size:
        known = 0 <= formulas.min() and formulas.max() < len(model.data.vocabulary)
        if formulas.shape[1:] != (model.data.max_tokens,) or not known:
            raise ValueError("These numbers are not tokens of this model: use its `tokens` method.")
        return formulas.astype(np.int32)
    if isinstance(formulas, str | Formula) or len(getattr(formulas, "shape", ())) > 1:
        raise ValueError(
            "Give the formulas as a list, or as a single column such as df['formula']."
        )
    rows = []
    for index, formula in enumerate(formulas):
        try:
            rows.append(model.tokens(formula))
        except ValueError as error:
            raise ValueError(f"At index {index}: {error}") from None
    if not rows:
        raise ValueError("There are no formulas: give at least one.")
    return np.stack(rows)


def _standardise(values: ArrayLike, count: int) -> tuple[np.ndarray, float, float]:
    """Targets of mean 0 and variance 1, with the mean and deviation that they had."""
    values = np.asarray(values, float)
    if values.shape != (count,):
        raise ValueError(f"The values have shape {values.shape}: give one for each of {count}.")
    if count < MIN_EXAMPLES:
        raise ValueError(f"There are {count} examples: give at least {MIN_EXAMPLES}.")
    with np.errstate(all="ignore"):
        mean, deviation = float(values.mean()), float(values.std())
    if not math.isfinite(deviation):
        raise ValueError("The values hold NaN, infinite or huge numbers: drop or rescale those.")
    return ((values - mean) / (deviation or 1.0)).astype(np.float32), mean, deviation
