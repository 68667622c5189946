"""The three stages of a run: what each trains, on which losses, and for how long."""

from dataclasses import dataclass

from ml_collections import ConfigDict


@dataclass(frozen=True)
class Stage:
    """Steps `start` up to `stop` of a run. Parts of the model that are not `trained` are frozen."""

    name: str
    index: int
    start: int
    stop: int
    batch_size: int
    learning_rate: float
    warmup: int
    trained: tuple[str, ...]
    contrastive_weight: float
    symbolic_share: float = 0.0  # of the batch, decoded from the formula's latent
    hinted_share: float = 0.0  # decoded from between the table's and its nearest rival formula's

    @property
    def decodes(self) -> bool:
        """Whether the loss holds the decoder's."""
        return "decoder" in self.trained


def plan_stages(config: ConfigDict) -> list[Stage]:
    """The stages that have any steps. The joint stage takes those that the first two leave."""
    encoders = ("numeric", "symbolic", "log_temperature")
    batch_size = config.decoder_batch_size or config.batch_size
    weight = config.joint.contrastive_weight
    shares = config.joint.symbolic_share, config.joint.hinted_share
    joint = (*encoders, "decoder") if weight or any(shares) else ("numeric", "decoder")
    rows = (
        ("contrastive", config.contrastive.steps, config.batch_size, encoders, (1.0,)),
        ("decoder", config.decoder.steps, batch_size, ("decoder",), (0.0,)),
        ("joint", config.steps, batch_size, joint, (weight, *shares)),
    )
    stages, start = [], 0
    for index, (name, steps, size, trained, mixture) in enumerate(rows):
        stop = min(start + steps, config.steps)
        if stop > start:
            schedule = config[name].learning_rate, config[name].warmup
            stages.append(Stage(name, index, start, stop, size, *schedule, trained, *mixture))
        start = stop
    return stages
