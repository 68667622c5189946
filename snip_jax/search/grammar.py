"""The edits that the search can make, and the new terms that it can try, as weighted templates.

A template is a formula over these holes:

    U  the subtree that is edited          L, R  the operands of U, if it is a sum
    T  a new term, drawn from `TERMS`      K     a number that makes K*U about 1
    P  a product, as a term's amplitude    A     a product of size about 1, as an argument
    D  a difference: of two columns, or of a column and one of its values
    S  a copy of some subtree, so that a formula can repeat itself
"""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Nodes
from snip_jax.kernels import inner
from snip_jax.search.rules import calls_allowed

Hole = enum.IntEnum("Hole", "U L R T K P A D S", start=0)


class Kind(enum.IntEnum):
    """The kinds of edit, in the order of `Grammar.mix`."""

    GROW = 0
    SCALE = enum.auto()
    WRAP = enum.auto()
    MOVE_ORIGIN = enum.auto()
    REDRAW = enum.auto()
    CUT = enum.auto()


_MIX = (28, 18, 20, 8, 6, 20)


class Family(enum.IntEnum):
    """A set of templates to draw from."""

    GROW = 0  # edits that change nothing while T is 0
    SCALE = enum.auto()  # edits that change nothing while T is 1
    WRAP = enum.auto()
    JOIN = enum.auto()
    PRODUCT = enum.auto()
    TERM = enum.auto()
    MULTIPLIER = enum.auto()


_GROW = {
    "U + T": 10,
    "T": 2,
    "U*(1 + T)": 4,
    "U/(1 + T)": 4,
    "U*exp(T)": 2,
    "U*(1 + T)**2": 1,
    "U*(1 + T)**-2": 1,
    "U*sqrt(1 + T)": 1.5,
    "U/sqrt(1 + T)": 1.5,
}
_WRAP = {
    "sin(K*U)/K": 2,
    "cos(K*U)/K": 1.5,
    "exp(K*U)/K": 2,
    "(exp(K*U) - 1)/K": 2,
    "log(1 + K*U)/K": 2,
    "log(K*U)/K": 1,
    "tanh(K*U)/K": 1.5,
    "asin(K*U)/K": 1,
    "acos(K*U)/K": 0.3,
    "atan(K*U)/K": 0.7,
    "tan(K*U)/K": 0.4,
    "abs(U)": 0.2,
    "U/(1 + K*U)": 1.5,
    "(K*U)**2/K": 1,
    "sqrt(K*U)/K": 1,
    "1/(K*U)/K": 0.5,
    "(K*U)**1.0/K": 2,
}
_JOIN = {"sqrt(L**2 + R**2)": 2, "1/(1/L + 1/R)": 1, "(sqrt(L) + sqrt(R))**2": 0.5, "L*R*K": 1}

_ARGUMENTS: dict[str, float] = {"A": 10, "D": 2, "A*D": 1}
_PEAKS: dict[str, float] = {"D**2": 2, "A*D**2": 1}
# Each function of an argument, with its weight and the arguments that suit it.
_ATOMS: dict[str, tuple[float, dict[str, float]]] = {
    "sin({})": (4, _ARGUMENTS),
    "cos({})": (4, _ARGUMENTS),
    "sin({})**2": (1, _ARGUMENTS),
    "cos({})**2": (0.5, _ARGUMENTS),
    "1/sin({})": (0.3, _ARGUMENTS),
    "1/sin({})**2": (0.3, _ARGUMENTS),
    "tan({})": (0.3, _ARGUMENTS),
    "1/tan({})": (0.2, _ARGUMENTS),
    "exp({})": (2, _ARGUMENTS),
    "exp(-{})": (3, _ARGUMENTS | _PEAKS),
    "log({})": (2, {"A": 1}),
    "log(1 + {})": (0.7, {"A": 1}),
    "tanh({})": (0.7, _ARGUMENTS),
    "atan({})": (0.2, _ARGUMENTS),
    "(exp({}) - 1)": (0.7, {"A": 1}),
    "1/(exp({}) - 1)": (0.7, {"A": 1}),
    "1/(1 + exp({}))": (1, _ARGUMENTS),
    "1/(1 + {})": (3, {"A": 10} | _PEAKS),
    "sqrt(1 + {})": (1, {"A": 10} | _PEAKS),
    "1/sqrt(1 + {})": (1, {"A": 10} | _PEAKS),
    "({})": (6, {"D": 1, "D**2": 3, "1/D": 1, "D**-2": 0.5, "abs(D)": 0.2}),
    "{}": (6, {"S": 8, "1/S": 2, "S**2": 1, "exp(S)": 0.3, "sin(S)": 0.3, "cos(S)": 0.3}),
}


class Grammar(NamedTuple):
    """All templates, end to end.

    Attributes:
        starts: Template i is `nodes[starts[i]:starts[i + 1]]`.
        bounds: For each template, its family plus its cumulative probability within the family.
        mix: The cumulative probability of each `Kind` of edit.
    """

    nodes: Nodes
    starts: Int[np.ndarray, " templates+1"]
    bounds: Float[np.ndarray, " templates"]
    mix: Float[np.ndarray, " kinds"]


@functools.cache
def make_grammar(allowed: tuple[bool, ...]) -> Grammar:
    """Compile the templates whose functions are allowed, by `Rules.allowed`."""
    atoms = {
        atom.format(argument): weight * share / sum(arguments.values())
        for atom, (weight, arguments) in _ATOMS.items()
        for argument, share in arguments.items()
    }
    terms = {f"P*({atom})": weight for atom, weight in atoms.items()}
    families = (_GROW, {"U*T": 3, "T": 2}, _WRAP, _JOIN, {"P": 1}, terms, atoms)
    names = [hole.name for hole in Hole]
    templates, shares = [], []
    for family in families:
        parsed = [(parse(text, names), weight) for text, weight in family.items()]
        kept = [pair for pair in parsed if calls_allowed(pair[0], np.array(allowed))]
        templates += [formula.nodes for formula, _ in kept]
        shares.append(np.cumsum([weight for _, weight in kept]))
    return Grammar(
        np.concatenate(templates, dtype=templates[0].dtype),
        np.cumsum([0, *map(len, templates)]),
        np.concatenate([index + share / share[-1] for index, share in enumerate(shares)]),
        np.cumsum(_MIX) / sum(_MIX),
    )


@inner
def draw_template(grammar: Grammar, family: int, rng: np.random.Generator) -> slice:
    """Where in `grammar.nodes` one of a family's templates is, drawn by their weights."""
    target = family + rng.random()
    low, high = 0, len(grammar.bounds) - 1
    while low < high:
        middle = (low + high) // 2
        if grammar.bounds[middle] > target:
            high = middle
        else:
            low = middle + 1
    return slice(grammar.starts[low], grammar.starts[low + 1])
