"""Between a run's parameters and weight files."""

from __future__ import annotations

from pathlib import Path

from flax.traverse_util import flatten_dict

from snip_jax.model.network import Network, Params
from snip_jax.model.pretrained import parameter_tree
from snip_jax.model.weights import Weights, read_weights, write_weights
from snip_jax.training.errors import TrainingError

ENCODERS_NAME = "encoders.safetensors"


def export_weights(path: Path, network: Network, params: Params, step: int) -> None:
    """Write parameters that are on the host as a file that `snip_jax.load` reads."""
    weights = Weights(network.config, network.data, flatten_dict(params, sep="/"), step)
    try:
        write_weights(path, weights)
    except ValueError as error:
        raise TrainingError(f"{error} Lower the learning rate.") from None


def first_params(network: Network, seed: int, init_from: str) -> Params:
    """Fresh parameters, replaced by the parts that the weights `init_from` hold."""
    params = network.init(seed)
    if not init_from:
        return params
    weights = read_weights(init_from)
    # The prior and the number of points are free to change: that is what fine-tuning is for.
    sections = {
        "model": (weights.model, network.config, tuple(vars(network.config))),
        "data": (
            weights.data,
            network.data,
            ("max_variables", "max_tokens", "features", "constants"),
        ),
    }
    flags = [
        f"--config.{section}.{field}={getattr(theirs, field)}"
        for section, (theirs, ours, fields) in sections.items()
        for field in fields
        if getattr(theirs, field) != getattr(ours, field)
    ]
    if flags:
        raise ValueError(
            f"The weights {init_from} are of another model than this config's. "
            f"Use the preset that trained them, or add: {' '.join(flags)}"
        )
    return params | parameter_tree(weights)
