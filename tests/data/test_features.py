import numpy as np
import pytest

from snip_jax.data.config import DataConfig
from snip_jax.data.features import FEATURE_VERSION, encode_table, point_width
from snip_jax.formula.tokens import token_numbers

CONTINUOUS = DataConfig(max_variables=4, points=12)
TOKENS = DataConfig(max_variables=4, points=12, features="tokens")
# The blocks of a column's entry, and where a point's blocks start.
EXPONENT, PRODUCT_PAIRS, SUM_PAIRS, POINT = 1, 3, 4, 6 * 4 + 32


def inputs(rows=300, columns=3, low=1.0):
    return np.random.default_rng(0).uniform(low, 4, (rows, columns))


def block(points, index, columns=3, start=0):
    return points[:, start + 4 * index : start + 4 * index + columns]


def unsquash(values):
    return np.sign(values) * np.expm1(np.abs(values, dtype=float))


@pytest.mark.parametrize("low", [1.0, 0.0, -4.0])
def test_a_power_law_shows_its_exponents(low):
    X = inputs(low=low)
    points, _ = encode_table(X, 7 * X[:, 0] ** 2 / X[:, 2], CONTINUOUS)
    exponents = unsquash(np.diag(block(points[:3], EXPONENT)) / 2)
    np.testing.assert_allclose(exponents, [2, 0, -1], atol=3e-3)
    elasticities = unsquash(block(points[3:], 3, start=POINT))
    np.testing.assert_allclose(elasticities, np.tile([2, 0, -1], (9, 1)), atol=3e-3)


def test_cross_terms_show_what_separates():
    X = inputs()
    together = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]], bool)
    product, _ = encode_table(X, X[:, 0] * (X[:, 1] + X[:, 2]), CONTINUOUS)
    assert ((np.abs(block(product[:3], PRODUCT_PAIRS)) > 0.3) == together).all()
    total, _ = encode_table(X, X[:, 0] + X[:, 1] * X[:, 2], CONTINUOUS)
    assert ((np.abs(block(total[:3], SUM_PAIRS)) > 0.3) == together).all()


@pytest.mark.parametrize(
    ("kind", "combine"),
    [(0, np.subtract), (1, np.add), (2, np.multiply), (3, lambda a, b: 3 * np.log(a / b))],
)
def test_plots_show_the_combination_that_a_wave_follows(kind, combine):
    X = inputs()
    y = np.sin((1.5 if kind == 2 else 3) * combine(X[:, 0], X[:, 2]))
    points, _ = encode_table(X, y, CONTINUOUS)
    shares = points[0, -51 - 32 : -51].reshape(4, 2, 4)[:, 1]
    assert np.unravel_index(shares.argmax(), shares.shape) == (kind, 2)


def test_features_are_those_of_their_version():
    X = np.sin(np.arange(150.0).reshape(50, 3) ** 2) + np.array([0.0, 1.2, 3.0])
    points, _ = encode_table(X, X[:, 0] * np.exp(X[:, 1] / X[:, 2]), CONTINUOUS)
    signature = points.ravel().astype(float) @ np.cos(np.arange(points.size))
    assert (FEATURE_VERSION, signature) == (2, pytest.approx(0.61, abs=3e-2))


@pytest.mark.parametrize("scale_target", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 5, 300])
def test_awkward_tables_give_bounded_features(rows, scale_target):
    config = DataConfig(max_variables=4, points=12, scale_target=scale_target)
    rng = np.random.default_rng(0)
    plain = rng.normal(size=rows)
    kinds = [
        *(np.full(rows, value) for value in (0.0, -3.0, 1e300)),
        *(plain * scale for scale in (1.0, 1e-310, 1e100, 3e307)),
        10 ** rng.uniform(-300, 300, rows),
        (plain > 0).astype(float),
        1e9 + plain * 1e-3,
    ]
    for x in kinds:
        for y in kinds:
            points, mask = encode_table(np.column_stack([x, x, plain]), y, config)
            assert np.abs(points).max() <= 12
            assert mask.tolist() == [place < 3 + rows for place in range(12)]
            assert not points[~mask].any()


def test_tokens_hold_the_inputs_then_padding_then_the_target():
    X = inputs(5, 2)
    points, mask = encode_table(X, -X[:, 0], TOKENS)
    assert points.shape == (12, point_width(TOKENS)) and mask.sum() == 5
    ids = points[:5].reshape(5, 5, 3)
    np.testing.assert_allclose(token_numbers(ids[:, :2]), X, rtol=5e-4)
    np.testing.assert_allclose(token_numbers(ids[:, 4]), -X[:, 0], rtol=5e-4)
    assert not ids[:, 2:4].any() and not points[5:].any()


def test_a_long_table_is_read_from_end_to_end_and_y_can_be_scaled():
    config = DataConfig(max_variables=1, points=3, features="tokens", scale_target=True)
    x = np.arange(1001.0)
    points, _ = encode_table(x[:, None], 5 + x**2, config)
    numbers = token_numbers(points.reshape(3, 2, 3))
    np.testing.assert_allclose(numbers, [[0, 0], [500, 0.25], [1000, 1]])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones(3), np.ones(3), "rows by columns"),
        (np.ones((3, 1)), np.ones(2), "one y a row"),
        (np.ones((0, 1)), np.ones(0), "rows by columns"),
        (np.ones((3, 5)), np.ones(3), "at most 4"),
        (np.ones((2, 1)), [1, np.nan], "drop those rows"),
    ],
)
def test_bad_tables_are_refused(X, y, message):
    with pytest.raises(ValueError, match=message):
        encode_table(X, y, CONTINUOUS)


@pytest.mark.parametrize(
    "field", [{"features": "raw"}, {"constants": "x"}, {"points": 10}, {"max_tokens": 2}]
)
def test_bad_configs_name_the_field(field):
    with pytest.raises(ValueError, match=next(iter(field))):
        DataConfig(**field)
