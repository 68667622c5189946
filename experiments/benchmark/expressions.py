"""Formulas as the judge sees them: SymPy, NumPy and SciPy, and nothing of the package on trial."""

from collections.abc import Sequence

import numpy as np
import sympy
from jaxtyping import Float

type Table = Float[np.ndarray, "rows columns"]
type Column = Float[np.ndarray, " rows"]
type Parameters = Float[np.ndarray, " parameters"]

# Stands in for a residual that is not finite, so that the optimiser steps back from it.
OUT_OF_DOMAIN = 1e30
# A formula of the right shape converges in under 20 steps; more only slows the misses down.
REFIT_STEPS = 60


def symbol(column: int) -> sympy.Symbol:
    """The name under which every method sees a column."""
    return sympy.Symbol(f"x{column}", real=True)


def read(text: str, names: Sequence[str]) -> sympy.Expr:
    """Parse a trusted formula in which `names[i]` is column i."""
    return sympy.sympify(text, locals={name: symbol(i) for i, name in enumerate(names)})


def size(expression: sympy.Expr) -> int:
    """The number of nodes in the SymPy expression."""
    return sum(1 for _ in sympy.preorder_traversal(expression))


def rms(values: Column) -> float:
    """Root mean square; infinite if any value is not finite."""
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.mean(values**2))) if np.isfinite(values).all() else np.inf


def relative_weights(y: Column) -> Column:
    """Make each row's error relative to its own size, or to the median where y crosses zero."""
    return 1 / (np.abs(y) + np.median(np.abs(y)))


class Adjustable:
    """An expression whose decimals can be refitted and whose terms can be switched off.

    Its parameters are first the distinct decimals, by magnitude, and then one switch for each
    term of each sum. Setting any one to zero removes a part of the formula.
    """

    def __init__(self, expression: sympy.Expr, columns: int, free_exponents: bool = True):
        self._free_exponents = free_exponents
        self._decimals: dict[float, sympy.Symbol] = {}
        self._switches: list[sympy.Symbol] = []
        offset, rest = expression.as_independent(*expression.free_symbols, as_Add=True)
        body = self._open(offset)
        self._offset = set(self._decimals.values())
        # The lone offset has no switch, but the terms beside it do.
        body += sympy.Add(*map(self._switched, sympy.Add.make_args(rest)))
        self._symbols = [*self._decimals.values(), *self._switches]
        inputs = [symbol(i) for i in range(columns)]
        self._function = sympy.lambdify([inputs, self._symbols], body, "numpy", docstring_limit=0)
        self.decimals = len(self._decimals)
        self.printed = np.array([*self._decimals, *[1.0] * len(self._switches)])

    def _switched(self, term: sympy.Expr) -> sympy.Expr:
        self._switches.append(switch := sympy.Symbol(f"s{len(self._switches)}"))
        return sympy.Mul(switch, self._open(term), evaluate=False)

    def _open(self, node: sympy.Expr) -> sympy.Expr:
        if node.is_Float:
            name = sympy.Symbol(f"c{len(self._decimals)}")
            return sympy.sign(node) * self._decimals.setdefault(abs(float(node)), name)
        if not node.args:
            return node
        if node.is_Add:
            return sympy.Add(*map(self._switched, node.args), evaluate=False)
        if node.is_Pow and node.exp.is_Number and not self._free_exponents:
            return sympy.Pow(self._open(node.base), node.exp, evaluate=False)
        if node.is_Pow and node.exp.is_Float and float(node.exp).is_integer():
            # A signed base has no powers next to a whole one.
            return sympy.Pow(self._open(node.base), int(node.exp), evaluate=False)
        return node.func(*map(self._open, node.args), evaluate=False)

    def __call__(self, X: Table, parameters: Parameters | None = None) -> Column:
        """The values on X, NaN outside the domain. The default parameters are those printed."""
        with np.errstate(all="ignore"):
            values = self._function(X.T, self.printed if parameters is None else parameters)
            return np.where(np.isreal(values), np.real(values), np.nan) + np.zeros(len(X))

    def refit(self, X: Table, y: Column, weights: Column) -> Parameters:
        """Least squares over the decimals, as multiples of their printed values: 1e-11 is 1."""
        from scipy.optimize import least_squares  # It would double a short-lived judge's start.

        if not self.decimals:
            return self.printed

        def scaled(multiples: Parameters) -> Parameters:
            return self.printed * np.concatenate([multiples, np.ones(len(self._switches))])

        def residuals(multiples: Parameters) -> Column:
            errors = np.nan_to_num((self(X, scaled(multiples)) - y) * weights, nan=OUT_OF_DOMAIN)
            return errors.clip(-OUT_OF_DOMAIN, OUT_OF_DOMAIN)

        with np.errstate(all="ignore"):
            fit = least_squares(
                residuals,
                np.ones(self.decimals),
                jac="3-point",
                x_scale="jac",
                ftol=1e-10,
                xtol=1e-14,
                gtol=None,
                max_nfev=REFIT_STEPS,
            )
        return scaled(fit.x)

    def effects(self, X: Table, parameters: Parameters) -> Parameters:
        """The relative change that removing each part makes, a constant offset aside."""
        whole = self(X, parameters)
        parts = [i for i, name in enumerate(self._symbols) if name not in self._offset]
        without = parameters * (1 - np.eye(len(parameters))[parts])
        with np.errstate(all="ignore"):
            weights = relative_weights(whole)
            return np.array([rms((self(X, row) - whole) * weights) for row in without])
