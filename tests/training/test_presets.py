import jax
import pytest

from snip_jax.training.mesh import make_mesh
from snip_jax.training.optimizers import learning_rate
from snip_jax.training.presets import PRESETS, get_config
from snip_jax.training.settings import check_config, network_of
from snip_jax.training.stages import plan_stages
from snip_jax.training.step import make_stepper


def test_the_papers_model():
    network = network_of(get_config())
    model, data = network.config, network.data
    assert (model.width, model.heads, model.latent, model.expansion) == (512, 16, 512, 4)
    assert (model.numeric_layers, model.symbolic_layers, model.decoder_layers) == (8, 8, 16)
    assert (model.number_width, model.embedder_width, model.memory) == (64, 64 * 3 * 11, 200)
    assert (model.pre_norm, model.cosine, model.pool_heads) == (False, False, 1)
    assert (data.prior, data.features, data.constants) == ("paper", "tokens", "digits")
    assert (data.max_variables, data.points, data.max_tokens) == (10, 200, 200)
    assert {"+", "-", "N0", "N9999", "E-100", "E100"} <= set(data.vocabulary.tokens)
    assert network.temperature({}) == 1

    def millions(*parts):
        shapes = [network.parameter_shapes()[part] for part in parts]
        return sum(leaf.size for leaf in jax.tree.leaves(shapes)) / 1e6

    # The counts of the authors' code. Their encoders have about one more table of 10,000 tokens.
    assert millions("numeric", "symbolic") == pytest.approx(67.2, rel=0.08)
    assert millions("numeric", "decoder") == pytest.approx(161.5, rel=0.01)


def test_the_papers_schedule():
    config = get_config()
    contrastive, decoder, joint = plan_stages(config)
    assert (contrastive.stop, contrastive.batch_size) == (220 * 1000, 256)
    assert (decoder.batch_size, joint.batch_size) == (128, 128)
    assert {"numeric", "symbolic"} <= set(contrastive.trained) and not contrastive.decodes
    assert (decoder.trained, joint.trained) == (("decoder",), ("numeric", "decoder"))
    assert (config.optimizer.name, config.optimizer.clip) == ("adam", 0.5)
    rate = learning_rate(config.optimizer, contrastive)
    rates = [float(rate(step)) for step in (0, 50_000, 100_000, 400_000)]
    assert rates == pytest.approx([1e-7, 2.005e-5, 4e-5, 2e-5], rel=1e-4)


@pytest.mark.parametrize("name", PRESETS)
def test_presets_are_sound_and_end_with_a_decoder(name):
    config = get_config(name)
    check_config(config)
    network_of(config)
    last = plan_stages(config)[-1]
    assert (last.decodes, last.stop) == (True, config.steps)


@pytest.mark.parametrize("index", [0, 2])
def test_the_papers_step_lowers_for_accelerators(index):
    config = get_config()
    config.model.update(numeric_layers=1, symbolic_layers=1, decoder_layers=1)  # all are alike
    network, stage = network_of(config), plan_stages(config)[index]
    stepper = make_stepper(config, make_mesh(), stage)
    state, batch = stepper.abstract_state(), network.batch_shapes(stage.batch_size)
    traced = stepper.jit(state).trace(state, batch)
    for platform in ("tpu", "cuda"):
        assert "x200x2048xbf16" in traced.lower(lowering_platforms=(platform,)).as_text()


def test_fused_attention_asks_for_cudnn(monkeypatch):
    from jax._src.cudnn import fused_attention_stablehlo as cudnn

    # JAX asks the GPU for these two while it traces.
    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91000)
    monkeypatch.setattr(cudnn, "check_compute_capability", lambda *_: True)
    config = get_config()
    config.model.update(numeric_layers=1, symbolic_layers=1, decoder_layers=1)
    config.compute.fused_attention = True
    network, stage = network_of(config), plan_stages(config)[2]
    stepper = make_stepper(config, make_mesh(), stage)
    state, batch = stepper.abstract_state(), network.batch_shapes(stage.batch_size)
    text = stepper.jit(state).trace(state, batch).lower(lowering_platforms=("cuda",)).as_text()
    assert "fmhaSoftmaxBackward" in text
