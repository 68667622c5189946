import numpy as np
import pytest

from snip_jax.formula.canonical import canonical
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import ARITY, OPERATORS, Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import apply, constant, factor, power, variable

OPS = [row.op for row in OPERATORS if row.rule] + [Op.ADD, Op.SUB, Op.MUL, Op.DIV] * 3


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.1:
        if rng.random() < 0.75:
            return variable(rng.integers(3))
        return constant(rng.choice([1.0, -1.0, 2.0, -0.37]), free=rng.random() < 0.5)
    if rng.random() < 0.1:
        return power(random_formula(rng, depth - 1), rng.choice([-2, -1.5, -0.5, 1 / 3, 4]))
    op = OPS[rng.integers(len(OPS))]
    return apply(op, *(random_formula(rng, depth - 1) for _ in range(ARITY[op])))


def test_the_function_is_unchanged_wherever_it_is_defined():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (60, 3))
    compared = 0
    for _ in range(1500):
        formula = random_formula(rng, 3)
        before, after = evaluate(formula, X), evaluate(canonical(formula), X)
        # A formula that divides by an exact zero has no value to keep.
        if np.isfinite(before).any() and " zoo" not in f" {formula}".replace("(", " "):
            defined = np.abs(before) < 1e6
            close = np.isclose(before[defined], after[defined], rtol=1e-6, atol=1e-9)
            assert close.sum() >= 0.9 * len(close), formula  # Sines of huge numbers differ.
            compared += 1
    assert compared > 1000


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x2*x0*x1", "x1*(x0*x2)"),
        ("x0/x1/x2", "x0*(x2*x1)**-1"),
        ("x0*x0", "x0**2"),
        ("x0**0.5", "sqrt(x0)"),
        ("x0*sqrt(x0)", "x0**(3/2)"),
        ("(x0/x1)**2", "x0**2/x1**2"),
        ("sin(x0) + 2*x1", "x1 + x1 + sin(x0)"),
        ("-(x0 - x1)", "x1 - x0"),
        ("(x1 - x0)**2", "(x0 - x1)**2"),
        ("cos(x1 - x0)", "cos(x0 - x1)"),
        ("sin(-x0)", "-sin(x0)"),
        ("x0*x2 + x1*x0", "x0*(x1 + x2)"),
        ("x0/(exp(x1) - 1)", "-x0/(1 - exp(x1))"),
        ("1/sqrt(x0/x1)", "sqrt(x1/x0)"),
        ("x0 + x0**2 + 1", "1 + x0 + x0**2"),
        ("2.5*x0 - 2.5*x1 + x2", "x2 + 2.5*(x0 - x1)"),
        ("sqrt(4*x0)", "2*sqrt(x0)"),
        ("cos(0)*2*x0", "2*x0"),
    ],
)
def test_spellings_of_one_function_agree(one, other):
    assert canonical(parse(one)) == canonical(parse(other))


def test_a_root_of_a_square_keeps_its_absolute_value():
    assert evaluate(canonical(parse("sqrt(x0**2)")), np.array([[-3.0]])) == [3.0]


@pytest.mark.parametrize("text", ["1/0", "x0/(x1 - x1)", "1e300**2*x0", "log(-1)", "(-8)**(1/3)"])
def test_formulas_with_no_value_do_not_raise(text):
    assert not np.isfinite(evaluate(canonical(parse(text)), np.ones((1, 2)))).any()


def test_the_deepest_formula_that_parses_has_a_canonical_form():
    formula = parse("sin(" * 190 + "x0" + ")" * 190)
    assert canonical(formula) == formula


def test_lifted_factors_are_refused():
    with pytest.raises(ValueError, match="lower it first"):
        canonical(factor(constant(1.0), 0, 2.0))
