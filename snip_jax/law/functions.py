"""A formula as a function of arrays, for NumPy or JAX, whose constants may be set free."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import sympy

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.symbolic import to_sympy
from snip_jax.law.fitted import Law

type Function = Callable[..., Any]

# Single precision that moves a value by this share has lost the digits that are printed.
_SINGLE_TOLERANCE = 1e-4


def numpy_function(law: Law) -> Function:
    """`f(X)` with the fitted constants, or `f(X, constants)` with others. It can be pickled."""
    return partial(_evaluate, law)


def _evaluate(law: Law, X: Any, constants: Any = None) -> np.ndarray:
    formula = law.equation.formula
    return evaluate(formula.with_constants(_constants(law, constants, np)), _inputs(law, X, np))


def jax_function(law: Law) -> Function:
    """The same function in `jax.numpy`, for `jit`, `vmap` and `grad`."""
    import jax.numpy as jnp

    formula = law.equation.formula
    # No name of the user's reaches the code that SymPy writes.
    inputs = {column: sympy.Symbol(f"x{column}") for column in formula.variables}
    free = sympy.symbols(f"c:{len(formula.constants)}")
    expression = to_sympy(formula, inputs, free)
    # JAX's integers have 32 bits.
    large = {n: sympy.Float(n, 17) for n in expression.atoms(sympy.Integer) if abs(n) >= 2**31}
    compiled = sympy.lambdify([*inputs.values(), *free], expression.xreplace(large), "jax")

    def function(X: Any, constants: Any = None) -> Any:
        X = _inputs(law, X, jnp)
        values = compiled(*(X[:, j] for j in inputs), *_constants(law, constants, jnp))
        return jnp.broadcast_to(jnp.asarray(values, X.dtype), X.shape[:1])

    ends = np.array([law.ranges.get(name, (0.0, 0.0)) for name in law.columns]).T
    exact = evaluate(formula, ends)
    with np.errstate(all="ignore"):
        lost = ~np.isclose(
            function(ends), exact, 0, _SINGLE_TOLERANCE * np.nanmax([0, *abs(exact)])
        )
    if (lost & np.isfinite(exact)).any():
        cure = "Call jax.config.update('jax_enable_x64', True) first."
        message = f"This formula loses its value in JAX's single precision. {cure}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return function


def _inputs(law: Law, X: Any, arrays: ModuleType) -> Any:
    if isinstance(X, pd.DataFrame) and law.named:
        if missing := [name for name in law.columns if name not in X]:
            raise ValueError(f"X lacks the columns {missing}, on which the law was fitted.")
        X = X[list(law.columns)]
    X = arrays.asarray(X.to_numpy() if isinstance(X, pd.DataFrame) else X, float)
    if X.ndim != 2 or X.shape[1] != len(law.columns):
        raise ValueError(f"X must have the shape (rows, {len(law.columns)}), not {X.shape}.")
    return X


def _constants(law: Law, constants: Any, arrays: ModuleType) -> Any:
    """A value for each of the formula's constants, from one for each name."""
    fitted = {each.name: each.value for each in law.equation.constants}
    constants = arrays.asarray(list(fitted.values()) if constants is None else constants, float)
    if constants.shape != (len(fitted),):
        raise ValueError(f"Give one value for each of {list(fitted)}, not {constants.shape}.")
    return constants[np.array([list(fitted).index(c.name) for c in law.equation.constants], int)]
