import pytest

from snip_jax.data.config import DataConfig
from snip_jax.model.config import ModelConfig
from snip_jax.model.network import Network

SIZES = {
    "width": 16,
    "heads": 2,
    "expansion": 2,
    "number_width": 4,
    "embedder_width": 16,
    "numeric_layers": 1,
    "symbolic_layers": 1,
    "decoder_layers": 2,
    "latent": 8,
    "memory": 2,
}
NETWORKS = {
    "paper": Network(ModelConfig(**SIZES), DataConfig("paper", 2, 12, 64, "tokens", "digits")),
    "default": Network(
        ModelConfig(**SIZES, pre_norm=True, biases=False, cosine=True, pool_heads=2),
        DataConfig(max_variables=3, points=12, max_tokens=12),
    ),
}


@pytest.fixture(params=NETWORKS, scope="session")
def network(request):
    """A tiny network in each of the two styles."""
    return NETWORKS[request.param]


@pytest.fixture(scope="session")
def default_network():
    return NETWORKS["default"]
