"""The one-off compilation, which comes before the first search and on top of its time limit."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock

from snip_jax.kernels import cache_folder
from snip_jax.search.fitting import make_sample
from snip_jax.search.run import Search, Settings
from snip_jax.search.shapes import fit_shapes

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model
    from snip_jax.model.weights import Weights

# A process that waits longer than this for another one's compilation goes ahead by itself.
_PATIENCE_SECONDS = 600
_done: set[Path] = set()  # in this process, for when the cache cannot be written


def _marker(weights: Weights | None) -> Path:
    """The file that says that the search is compiled, with a network of this shape."""
    network = weights and (weights.model, weights.data, version("jaxlib"))
    name = hashlib.sha256(repr(network).encode()).hexdigest()[:16]
    return cache_folder(Path(__file__).parent) / name


def is_compiled(weights: Weights | None) -> bool:
    """Whether a search with these weights would compile nothing."""
    marker = _marker(weights)
    return marker in _done or marker.exists()


@contextmanager
def turn_to_compile() -> Iterator[None]:
    """Wait while another process compiles, so that fits started together do it only once."""
    with ExitStack() as stack:
        with suppress(OSError):  # With nowhere to write, there is nothing to wait for.
            stack.enter_context(FileLock(_marker(None).with_name("lock"), _PATIENCE_SECONDS))
        yield


def compile_search(weights: Weights | None, load_model: Callable[[], Model] | None) -> None:
    """Compile everything, by solving an exact table and a noisy one, and running each network."""
    X = np.linspace(1, 2, 20)[:, None]
    for y in (2 * X[:, 0], 2 * X[:, 0] + 0.01 * np.sin(100 * X[:, 0])):
        Search(X, y, Settings(math.inf, max_evaluations=30)).run()
    if load_model is not None:
        model = load_model()
        ids = np.full((2, model.data.max_tokens), model.data.vocabulary.bos)
        ids[0, 1:] = model.data.vocabulary.pad
        model.encode_tokens(ids)  # a short formula and a long one
        shapes = model.decode(model.encode_data(X, y), columns=1)
        signed, rng = np.zeros(1, bool), np.random.default_rng(0)
        fit_shapes(dict.fromkeys(shapes, 1), make_sample(X, y), signed, rng)
    for marker in {_marker(None), _marker(weights)}:
        _done.add(marker)
        with suppress(OSError):
            marker.touch()
