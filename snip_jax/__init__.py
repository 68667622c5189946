"""SNIP in JAX: find the formula behind a table.

The public names load on first use. The command line and every spawned data worker import this
module, and neither should pay for JAX or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from snip_jax.matching.library import Library
    from snip_jax.model.pretrained import load
    from snip_jax.predictor.estimator import PropertyPredictor
    from snip_jax.regressor import SNIPRegressor

__all__ = ["Library", "PropertyPredictor", "SNIPRegressor", "load"]

_HOMES = {
    "Library": "snip_jax.matching.library",
    "PropertyPredictor": "snip_jax.predictor.estimator",
    "SNIPRegressor": "snip_jax.regressor",
    "load": "snip_jax.model.pretrained",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
