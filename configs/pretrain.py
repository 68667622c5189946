"""Pre-train SNIP. The values are in snip_jax/training/presets.py.

python -m snip_jax.train --config=configs/pretrain.py              the paper's model and schedule
python -m snip_jax.train --config=configs/pretrain.py:small        the default weights
python -m snip_jax.train --config=configs/pretrain.py:paper_small  the paper's recipe, small
python -m snip_jax.train --config=configs/pretrain.py:1d           the same, for one variable
python -m snip_jax.train --config=configs/pretrain.py:smoke        all three stages in a minute
"""

from snip_jax.training.presets import get_config

__all__ = ["get_config"]
