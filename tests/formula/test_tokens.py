import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.tokens import NUMBER_TOKENS, Vocabulary, number_tokens, token_numbers

PLACEHOLDER, DIGITS = Vocabulary(3), Vocabulary(3, "digits")


def spelled(vocabulary, text):
    return " ".join(vocabulary.tokens[id_] for id_ in vocabulary.encode(parse(text)))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("sin(x0) + 2*x1", "add x1 sin x0"),
        ("x0**1.37", "pow x0 c"),
        ("x0**(3/2)", "pow x0 3/2"),
        ("x0**(7/11)", "pow x0 c"),
        ("pi*x1/(1 + x0)", "div x1 add 1 x0"),
        ("exp(-0.3*x2)", "exp neg x2"),
        ("x1 + 3*(x0 - 2.5)", "sub add x0 x1 1"),
        ("exp(x0)**2/exp(x1)", "exp sub x0 x1"),
        ("exp(-x0) - exp(-2*x0)", "sub exp neg x0 exp neg x0"),
        ("(2 + x1)*(1 + 3*x0)", "mul add 1 x0 add 1 x1"),
        ("(1 + x1)*(2 + 3*x0)", "mul add 1 x0 add 1 x1"),
    ],
)
def test_placeholder_spelling(text, tokens):
    assert spelled(PLACEHOLDER, text) == tokens


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("5.432", "+ N5432 E-3"),
        ("x1*-0.5 + 12.0", "add mul x1 - N5000 E-4 + N1200 E-2"),
        ("x0**-2*pi", "mul pow x0 neg 2 + N3142 E-3"),
        ("9.9996", "+ N1000 E-2"),
        ("0.0", "+ N0 E0"),
        ("1e300", "+ N9999 E100"),
        ("1e-300", "+ N0 E-100"),
    ],
)
def test_digit_spelling(text, tokens):
    assert spelled(DIGITS, text) == tokens


def test_numbers_keep_four_digits():
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 1], (50, 40)) * 10 ** rng.uniform(-95, 100, (50, 40))
    ids = number_tokens(values)
    assert 0 < ids.min() and ids.max() < NUMBER_TOKENS
    np.testing.assert_allclose(token_numbers(ids), values, rtol=5e-4)


def test_digits_bring_back_the_function():
    formula, X = parse("1.5*sin(-0.25*x0)/(x2 + 300.0) - x1**(3/2)"), np.full((1, 3), 0.7)
    back = DIGITS.decode([DIGITS.bos, *DIGITS.encode(formula), DIGITS.eos, DIGITS.pad])
    assert evaluate(back, X) == pytest.approx(evaluate(formula, X), rel=1e-12)


@pytest.mark.parametrize("vocabulary", [PLACEHOLDER, DIGITS])
@pytest.mark.parametrize("length", [1, 2, 3, 12])
def test_whatever_the_grammar_allows_is_a_formula_that_fits(vocabulary, length):
    rng, (growth, kind, next_kind, column) = np.random.default_rng(0), vocabulary.grammar
    for _ in range(100):
        ids, owed = [vocabulary.bos], 1
        while owed:
            allowed = (kind == next_kind[ids[-1]]) & (column < 2)
            ids.append(rng.choice(np.flatnonzero(allowed & (owed + growth <= length - len(ids)))))
            owed += growth[ids[-1]]
        formula = vocabulary.decode(ids)
        assert len(ids) - 1 <= length
        assert vocabulary is PLACEHOLDER or len(vocabulary.spell(formula)) == len(ids) - 1
        assert set(formula.variables) <= {0, 1}


@pytest.mark.parametrize("names", ["", "add x0", "x0 x1", "sin <eos>", "+ N1", "+ E0 N1", "N1"])
def test_other_sequences_are_refused(names):
    with pytest.raises(ValueError, match="not a formula"):
        DIGITS.decode(DIGITS.tokens.index(name) for name in names.split())


def test_mistakes_name_their_cure():
    with pytest.raises(ValueError, match="x0 to x2"):
        PLACEHOLDER.encode(parse("x3"))
    with pytest.raises(ValueError, match="'placeholder', 'digits' or 'monic'"):
        Vocabulary(3, "floats")
