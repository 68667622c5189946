"""A formula with named constants and free parts, such as `A*exp(-E/(R*T))*f(c)`."""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from snip_jax.formula.operators import Op
from snip_jax.formula.parser import MAX_LENGTH, parse
from snip_jax.formula.tree import Formula, constant, variable
from snip_jax.search.substitution import substitute

MAX_TEMPLATE_NODES = 300
MAX_NAMES = 30
MAX_PARTS = 5
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?!\w|\s*\()")
# Any longer name is a function, so that a misspelt one is an error and not a free part.
_PART = re.compile(r"(?<![\w.])([^\W\d_]\d*)\s*\(")


@dataclass(frozen=True)
class Template:
    """A template, in which variable `-1 - i` stands for free part i.

    Attributes:
        skeleton: A constant that stands for `names[i]` has `1 + i` as its `variable`. The first of
            each name is free, and fitting keeps the others equal to it.
        names: The constants to fit.
        given: The constants whose values the user knows.
        arguments: For each free part, the formulas of the columns that it may read.
    """

    skeleton: Formula
    names: tuple[str, ...]
    given: Mapping[str, float]
    arguments: tuple[tuple[Formula, ...], ...]

    def filled(self, values: Sequence[float] | np.ndarray, parts: Sequence[Formula]) -> Formula:
        """The whole formula, with these values for the names."""
        nodes = self.skeleton.nodes.copy()
        named = is_named(nodes)
        nodes["value"][named] = np.asarray(values)[nodes["variable"][named] - 1]
        return substitute(Formula(nodes), {-1 - i: part for i, part in enumerate(parts)})


def is_named(nodes: np.ndarray) -> np.ndarray:
    """Which nodes are a template's constants to fit."""
    return (nodes["op"] == Op.CONSTANT) & (nodes["variable"] > 0)


def _take_parts(text: str) -> tuple[str, dict[str, list[str]]]:
    """The text with a bare name for each free part, and the text of each part's arguments."""
    parts: dict[str, list[str]] = {}
    while call := _PART.search(text):
        name, depth, cuts = call[1], 1, [call.end() - 1]
        for index in range(call.end(), len(text)):
            depth += (text[index] == "(") - (text[index] == ")")
            if depth == 0 or (depth == 1 and text[index] == ","):
                cuts.append(index)
            if depth == 0:
                break
        else:
            raise ValueError(f"The template never closes the bracket of {name}(. Add a ).")
        if name in parts or _PART.search(text, call.end(), cuts[-1]):
            raise ValueError(
                f"The template repeats or nests the free part {name}(...). "
                "Give each free part a name of its own, and columns as its arguments."
            )
        if len(parts) == MAX_PARTS:
            raise ValueError(f"A template may have {MAX_PARTS} free parts. Join some of them.")
        parts[name] = [text[start + 1 : stop] for start, stop in zip(cuts, cuts[1:], strict=False)]
        text = f"{text[: call.start()]} _{name}_ {text[cuts[-1] + 1 :]}"
    return text, parts


def _read(text: str, names: Sequence[str], given: Mapping[str, float]) -> Formula:
    """A formula in `names`, in which the given constants and every number are exact."""

    def safe(name: str) -> str:
        return f"{name}_" if keyword.iskeyword(name) else name  # as a decay's lambda is

    formula = parse(_NAME.sub(lambda name: safe(name[0]), text), [*map(safe, [*names, *given])])
    values = {len(names) + i: constant(value) for i, value in enumerate(given.values())}
    nodes = substitute(formula, values).nodes
    nodes["free"] = False
    return Formula(nodes)


def read_template(text: str, symbols: Sequence[str], given: Mapping[str, float]) -> Template:
    """Read a template. Any name that is no column, function or `pi` is a constant."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The template has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    found = dict.fromkeys(_NAME.findall(text))
    for name in given:
        if name not in found or name in symbols:
            raise ValueError(f"{name!r} is given a value, but is no constant of the template.")
    text, parts = _take_parts(text)
    holes = [f"_{name}_" for name in parts]
    if clashes := set(holes) & {*found, *symbols}:
        raise ValueError(f"The name {min(clashes)} is kept for the free part. Rename one of them.")
    known = {*symbols, *given, *holes, "pi"}
    names = [name for name in dict.fromkeys(_NAME.findall(text)) if name not in known]
    if len(names) > MAX_NAMES:
        raise ValueError(f"A template may fit {MAX_NAMES} constants. Give values to some.")
    try:
        arguments = tuple(
            tuple(_read(each, symbols, given) for each in part) for part in parts.values()
        )
    except ValueError as error:
        raise ValueError(f"A free part takes columns, or formulas of them. {error}") from None

    places = {len(symbols) + i: variable(-1 - i) for i in range(len(holes))}
    for index in range(len(names)):
        places[len(symbols) + len(holes) + index] = named = constant(1.0, free=False)
        named.nodes["variable"] = 1 + index
    nodes = substitute(_read(text, [*symbols, *holes, *names], given), places).nodes
    if len(nodes) > MAX_TEMPLATE_NODES:
        raise ValueError(f"The template has {len(nodes)} nodes; the limit is {MAX_TEMPLATE_NODES}.")
    named_at = np.flatnonzero(is_named(nodes))
    nodes["free"][named_at[np.unique(nodes["variable"][named_at], return_index=True)[1]]] = True
    return Template(Formula(nodes), tuple(names), dict(given), arguments)
