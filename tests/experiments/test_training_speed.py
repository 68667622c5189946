from experiments.training_speed import flops_a_pair
from snip_jax.training.presets import get_config
from snip_jax.training.settings import network_of
from snip_jax.training.stages import plan_stages


def test_the_flops_of_one_more_block_are_those_of_its_products():
    def flops(layers):
        config = get_config()
        config.model.update(numeric_layers=layers, symbolic_layers=1, decoder_layers=1)
        return flops_a_pair(network_of(config), plan_stages(config)[0])

    points, width = 200, 512
    multiplications = points * 12 * width**2 + 2 * points**2 * width
    # Two FLOPs each, once forward and twice backward.
    assert flops(2) - flops(1) == 6 * multiplications
