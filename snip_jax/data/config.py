"""What the training pairs look like."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from snip_jax.formula.tokens import Vocabulary

_vocabulary = functools.cache(Vocabulary)


@dataclass(frozen=True)
class DataConfig:
    """The prior, and the forms in which the model reads tables and formulas.

    Attributes:
        prior: "paper", "natural", or your own: a function, or "file.py:function". See `priors`.
        max_variables: The most input columns that a table has.
        points: The length of the numeric encoder's input.
        max_tokens: The length of a padded formula, with BOS and EOS. Longer ones are redrawn.
        features: The paper's number "tokens", or "continuous" ones. See `features`.
        constants: A formula's constants as the paper's "digits", as those of its "monic" form,
            or as a "placeholder". See `Vocabulary`.
        scale_target: Whether y is scaled to (0, 1), as in section 3.4, or raw, as in 5.4.
        near_misses: The chance that a pair is the one before it with one operator or variable
            changed.
    """

    prior: str | Callable[..., Any] = "natural"
    max_variables: int = 10
    points: int = 40
    max_tokens: int = 40
    features: str = "continuous"
    constants: str = "placeholder"
    scale_target: bool = False
    near_misses: float = 0.0

    def __post_init__(self) -> None:
        if self.features not in ("continuous", "tokens"):
            raise ValueError(f"features is {self.features!r}: use 'continuous' or 'tokens'.")
        # Continuous features spend one place on each column.
        points = self.max_variables + 2 if self.features == "continuous" else 2
        for name, least in (("max_variables", 1), ("points", points), ("max_tokens", 3)):
            if getattr(self, name) < least:
                raise ValueError(f"{name} is {getattr(self, name)}: use at least {least}.")
        _vocabulary(self.max_variables, self.constants)

    @property
    def vocabulary(self) -> Vocabulary:
        """The tokens of this config's formulas."""
        return _vocabulary(self.max_variables, self.constants)
