from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from experiments.left_out import hashes, laws
from snip_jax.data.generator import DataConfig, draw_block
from snip_jax.data.left_out import left_out, shape_hash
from snip_jax.formula.canonical import to_formula, to_term
from snip_jax.formula.normal_forms import shape
from snip_jax.formula.parser import parse

SHARED = Path(__file__).parents[3] / "shared"


def hashed(formula):
    return shape_hash(to_formula(shape(to_term(formula))))


def test_the_hash_ignores_coefficients_columns_and_spelling():
    same = ["x0*tanh(1 + x1/x2)", "-2.5*x7*tanh(3 + x0/x4)", "tanh((x0 + x2)/x0)*x1"]
    others = ["x0*tanh(1 - x1/x2)", "x0*tanh(1 + x1/x0)", "x0**1.3*tanh(1 + x1/x2)"]
    assert len({hashed(parse(text)) for text in same}) == 1
    assert len({hashed(parse(text)) for text in same + others}) == 4


def test_training_pairs_hold_none_of_the_hashes():
    dropped = Counter()
    pairs = draw_block(DataConfig(near_misses=0.3), np.random.default_rng(0), 1000, dropped)
    assert dropped.total() > 5
    assert not {hashed(pair.formula) for pair in pairs} & left_out()


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the benchmarks' data")
def test_the_file_holds_every_benchmarks_formula():
    assert {each for law in laws(SHARED) for each in hashes(law)} == left_out()
