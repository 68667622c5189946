"""The rules by which a formula recovers a law, or solves a measured table."""

from dataclasses import dataclass

import numpy as np
import sympy

from experiments.benchmark.expressions import Adjustable, read, relative_weights, rms, size
from experiments.benchmark.problems import Problem, Reference

MATCH = 1e-7
MATTERS = 1e-4
# A refit that matches to MATCH can leave a useless term at about that size.
VANISHES = 10 * MATCH
# Clean rows determine the constants exactly, so more would only take longer.
REFIT_ROWS = 300

MAX_R2_SHORTFALL = 0.01
MAX_RSS_RATIO = 1.5


@dataclass(frozen=True)
class Verdict:
    """A formula's score. `miss` is the first rule that it breaks, or empty if it breaks none."""

    r2: float | None = None
    size: int | None = None
    miss: str = ""


def judge(text: str, problem: Problem) -> Verdict:
    """Score a formula in x0, x1, ... on the problem's test rows."""
    columns = problem.X.shape[1]
    expression = read(text, [f"x{i}" for i in range(columns)])
    formula = Adjustable(expression, columns, _frees_exponents(problem))
    error = rms((formula(problem.X_test) - problem.y_test) / problem.y_test.std())
    if error == np.inf:
        return Verdict(None, size(expression), "undefined on test rows")
    r2 = 1 - error**2
    if problem.law is None:
        miss = ""
    elif problem.reference is None:
        miss = _why_not_recovered(formula, size(expression), problem)
    else:
        miss = _why_not_solved(formula, size(expression), r2, problem, problem.reference)
    return Verdict(r2, size(expression), miss)


def _frees_exponents(problem: Problem) -> bool:
    if problem.law is None or problem.reference is not None:
        return True
    exponents = [power.exp for power in problem.law.atoms(sympy.Pow) if power.exp.is_number]
    return not all((2 * float(exponent)).is_integer() for exponent in exponents)


def _why_not_recovered(formula: Adjustable, nodes: int, problem: Problem) -> str:
    if nodes > 2 * size(problem.law) + 4:
        return "too long"

    def matches(parameters: np.ndarray) -> bool:
        errors = formula(problem.X_test, parameters) - problem.y_test
        return rms(errors * relative_weights(problem.y_test)) <= MATCH

    if matches(formula.printed):
        return ""
    X, y = problem.X[:REFIT_ROWS], problem.y[:REFIT_ROWS]
    refitted = formula.refit(X, y, relative_weights(y))
    if not matches(refitted):
        return "another formula"
    mattered = formula.effects(X, formula.printed) > MATTERS
    return "needless term" if any(mattered & (formula.effects(X, refitted) < VANISHES)) else ""


def _why_not_solved(
    formula: Adjustable, nodes: int, r2: float, problem: Problem, reference: Reference
) -> str:
    if r2 < reference.r2 - MAX_R2_SHORTFALL:
        return "low R²"
    if formula.decimals > reference.parameters + 1:
        return "too many decimals"
    if nodes > 2 * size(problem.law):
        return "too long"
    X, y = problem.X, problem.y
    refitted = formula.refit(X, y, np.full(len(y), 1 / y.std()))
    rss = np.sum((formula(X, refitted) - y) ** 2)
    return "" if rss <= MAX_RSS_RATIO * reference.rss else "large residuals"
