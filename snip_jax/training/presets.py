"""The paper's config, and smaller recipes. docs/training.md lists the fields."""

import dataclasses

from ml_collections import ConfigDict, FieldReference

from snip_jax.data.config import DataConfig
from snip_jax.model.config import ComputeConfig, ModelConfig
from snip_jax.model.weights import describe_data


def paper() -> ConfigDict:
    """The model, prior and schedule of appendices A, B and E.1."""
    data = DataConfig(
        prior="paper",
        max_variables=10,
        points=200,
        max_tokens=200,
        features="tokens",
        constants="digits",
        scale_target=False,  # symbolic regression needs the range of y (section 5.4)
    )
    config = ConfigDict(
        {
            "seed": 0,
            "init_from": "",
            "model": dataclasses.asdict(ModelConfig()),
            "data": describe_data(data) | {"prior": FieldReference(data.prior, object)},
            # The paper gives no lengths or rates for its two decoder stages. Those are our choice.
            "steps": 420_000,
            "batch_size": 256,
            "decoder_batch_size": 128,
            "contrastive": {"steps": 220_000, "learning_rate": 4e-5, "warmup": 100_000},
            "decoder": {"steps": 100_000, "learning_rate": 2e-4, "warmup": 10_000},
            "joint": {
                "learning_rate": 4e-5,
                "warmup": 10_000,
                "contrastive_weight": 0.0,
                "symbolic_share": 0.0,
                "hinted_share": 0.0,
            },
            "optimizer": {
                "name": "adam",
                "schedule": "rsqrt",
                "first_learning_rate": 1e-7,
                "cooldown": 1.0,
                "clip": 0.5,
                "weight_decay": 0.0,
                "muon_ratio": 5.0,
            },
            "compute": dataclasses.asdict(ComputeConfig("bfloat16", remat=True)),
            "parameter_shards": 1,
            "hosts": {"detect": False, "coordinator": "", "count": 1, "index": 0},
            "loader": "tf.data",
            "workers": -1,
            "corpus": "",
            "log_every": 100,
            "validate_every": 1000,
            "validation_batches": 4,
            "checkpoint_every": 2000,
            "checkpoints_kept": 3,
        }
    )
    return config.lock()


def small() -> ConfigDict:
    """The default weights: the natural prior, and one latent space through to the end."""
    config = _quick()
    config.data.update(describe_data(DataConfig(points=16, near_misses=0.3)))
    config.model.update(width=128, heads=4, expansion=2, embedder_width=256, latent=128)
    config.model.update(numeric_layers=6, symbolic_layers=2, decoder_layers=3, memory=8)
    config.update(steps=6500, batch_size=128)
    config.joint.update(contrastive_weight=0.25, symbolic_share=0.05, hinted_share=0.1)
    return config


def paper_small() -> ConfigDict:
    """The paper's prior, tokens, blocks and three stages, at a size that a laptop can train."""
    config = _quick()
    config.data.update(points=48, max_tokens=128)
    config.model.update(width=64, heads=2, expansion=2, latent=64, memory=4)
    config.model.update(embedder_width=128, number_width=8)
    config.model.update(numeric_layers=2, symbolic_layers=2, decoder_layers=2)
    config.model.update(cosine=False, pool_heads=1, digitwise=True)
    config.update(steps=7000, batch_size=128)
    config.contrastive.update(steps=3500)
    config.decoder.update(steps=1000)
    config.joint.update(learning_rate=1e-3)
    return config


def one_variable() -> ConfigDict:
    """Functions of one variable with y scaled to (0, 1), as in the paper's section 4."""
    config = _quick()
    config.data.update(max_variables=1, points=24, max_tokens=64, scale_target=True)
    config.data.update(features="continuous", constants="monic")
    config.model.update(width=64, heads=2, expansion=3, embedder_width=128, latent=64)
    config.model.update(numeric_layers=2, symbolic_layers=1, symbolic_nodes=40, digitwise=True)
    config.model.update(decoder_layers=2, memory=4)
    config.update(steps=9000, batch_size=256, decoder_batch_size=64)
    config.contrastive.update(steps=6000)
    config.decoder.update(steps=3000)
    config.joint.update(contrastive_weight=1.0)
    return config


def smoke() -> ConfigDict:
    """All three stages of a tiny model, to try an installation."""
    config = small()
    config.data.update(max_tokens=24)
    config.model.update(width=32, heads=2, embedder_width=32, latent=32, decoder_width=0, memory=4)
    config.model.update(numeric_layers=1, symbolic_layers=1, decoder_layers=1, pool_heads=1)
    config.update(steps=60, batch_size=32, workers=1)
    config.update(log_every=1, validate_every=20, validation_batches=2, checkpoint_every=20)
    config.contrastive.update(steps=20, learning_rate=3e-3, warmup=2)
    config.decoder.update(steps=20, learning_rate=1e-2, warmup=2)
    config.joint.update(learning_rate=3e-3, warmup=2)
    config.optimizer.update(name="adam", weight_decay=0.0)
    config.compute.dtype = "float32"
    return config


def _quick() -> ConfigDict:
    """What the small recipes share: pre-norm blocks, and Muon decaying to zero in one stage."""
    config = paper()
    config.model.update(pre_norm=True, biases=False, pool_heads=4, latent=256, cosine=True)
    config.optimizer.update(name="muon", schedule="linear", cooldown=0.6, clip=1.0)
    config.optimizer.update(weight_decay=0.02)
    config.compute.remat = False
    for stage in (config.contrastive, config.decoder, config.joint):
        stage.update(learning_rate=2e-3, warmup=200)
    config.contrastive.steps = config.decoder.steps = 0
    config.update(decoder_batch_size=0, validation_batches=1)
    return config


PRESETS = {
    "paper": paper,
    "small": small,
    "1d": one_variable,
    "paper_small": paper_small,
    "smoke": smoke,
}


def get_config(preset: str = "paper") -> ConfigDict:
    """A fresh config of one of the `PRESETS`."""
    if preset not in PRESETS:
        raise ValueError(f"There is no preset {preset!r}: choose from {', '.join(PRESETS)}.")
    return PRESETS[preset]()
