"""Units as people write them, read by Pint, which is imported only once there is one to read."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from snip_jax.formula.tree import Formula
from snip_jax.search.dimensions import Unit, infer

if TYPE_CHECKING:
    import pint

MAX_UNIT_LENGTH = 80
_BRACKET = re.compile(r"\[([^\[\]]+)\]\s*$|\(((?:[^()]|\([^()]*\))+)\)\s*$")
# `t / s`, `flow, m3/s`. With no space, as in `x/L`, it may be a ratio, unless it is in degrees.
_TAIL = re.compile(
    r"(?<=\S)(?: / |, )(.+)$"
    r"|(?<=\w)(?: in |[ _/])((?:[°º]|deg)[CF]|[℃℉])$"
    r"|(?i:(?<=temp)|(?<=temperature))[ _/]([CFK])$"
)
# Pint does a unit's arithmetic, so a tower of powers would never end.
_EXPONENT = re.compile(r"(\*\*|\^)\s*(-?\d{1,2}(\.\d+)?|\(-?\d{1,2}(\.\d+|/\d)?\))(?![\d.]|\s*\^)")
_BARE_EXPONENT = re.compile(r"(?<=[^\W\d_])(-?\d)(?![\w.])")  # as in m2 and mol-1
_LITRE = re.compile(r"\b([dcmµμn]?)l\b")  # which Pint spells like a 1
_NO_UNIT = {"", "-", "1"}
_SPELLINGS = {"℃": "°C", "℉": "°F", "º": "°", "° ": "°", "deg ": "deg", "−": "-", "**": "^"}
_BASES = ("length", "mass", "time", "temperature", "current", "substance", "luminosity")
_ABSOLUTE = {"degree_Celsius": "kelvin", "degree_Fahrenheit": "degree_Rankine"}
# In the header of a temperature, these are no coulombs or farads.
_TEMPERATURE = re.compile(r"\s*(T[\W\d_]|.*(?i:temp))")
_DEGREES = {"C": "°C", "F": "°F"}


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _parse(text: str) -> pint.Unit:
    cure = "Write it as Pint does, such as 'kg', 'm/s^2' or 'degC'; '' is a pure number."
    if not isinstance(text, str) or len(text) > MAX_UNIT_LENGTH:
        raise ValueError(f"A unit is text of up to {MAX_UNIT_LENGTH} characters. {cure}")
    spelt = text.strip()
    for old, new in _SPELLINGS.items():
        spelt = spelt.replace(old, new)
    spelt = "" if spelt in _NO_UNIT else _BARE_EXPONENT.sub(r"^\1", spelt)
    rest = _EXPONENT.sub("", spelt)
    try:
        if "^" in rest or re.search(r"(?<![^\W\d])(?!1\s*/)\d", rest):
            raise ValueError
        unit = _registry().parse_units(spelt)
        if not 0 < abs(_registry().Quantity(1.0, unit).to_base_units().magnitude) < math.inf:
            raise ValueError
    except Exception:  # Pint's parser raises errors of many kinds
        raise ValueError(f"Cannot read the unit {text!r}. {cure}") from None
    return unit


def read_unit(text: str) -> Unit | None:
    """A unit in the search's terms. None for a logarithmic one, such as dB, which has no scale."""
    unit = _parse(text)
    with np.errstate(all="ignore"):
        zero, one, two = _registry().Quantity(np.arange(3.0), unit).to_base_units().magnitude
    bases: dict[str, Any] = {name.strip("[]"): power for name, power in unit.dimensionality.items()}
    if not (math.isclose(two - one, one - zero) and set(bases) <= set(_BASES)):
        return None
    dimension = tuple(float(bases.get(name, 0)) for name in _BASES)
    return Unit(dimension, float(f"{one - zero:.12g}"), round(float(zero / (one - zero)), 6))


def unit_in_header(header: str) -> str | None:
    """The unit that ends a header such as `T [°C]`, `mass (kg)` or `t / s`, if it has one."""
    bracket = _BRACKET.search(header[-MAX_UNIT_LENGTH:])
    # In `c / J/(kg K)` the bracket is only the end of the unit.
    if bracket is None or re.search(r"(, | / )\S+/$", header.removesuffix(bracket[0])[-40:]):
        return split_bare_unit(header)[1]
    text = (bracket[1] or bracket[2]).strip()
    # `v(t)` is a function of t, and no speed in tonnes.
    if bracket[2] and len(text) == 1 and not header.endswith(f" {bracket[0]}"):
        return None
    return _as_unit(text, header)


def split_bare_unit(header: str) -> tuple[str, str | None]:
    """A header without the unit that follows its name in no bracket, and that unit."""
    tail = _TAIL.search(header, max(0, len(header) - MAX_UNIT_LENGTH))
    unit = tail and _as_unit(tail[1] or tail[2] or tail[3], header)
    return (header[: tail.start()], unit) if tail and unit else (header, None)


def _as_unit(text: str, header: str) -> str | None:
    if _TEMPERATURE.match(header):
        text = _DEGREES.get(text, text)
    try:
        _parse(text)
    except ValueError:
        return None
    return None if text in ("", "pH") else text  # which is seldom picohenries


def constant_units(
    formula: Formula, x_units: Sequence[str | None] | None, y_units: str | None
) -> list[str | None]:
    """The unit of each of `formula.constants`, such that its value needs no conversion.

    It is "" for a pure number, and None where it depends on a unit that is not known.
    """
    texts = [y_units, *(x_units[j] if x_units else None for j in formula.variables)]
    if all(text is None for text in texts):
        return [None] * len(formula.constants)
    from pint.util import UnitsContainer, to_units_container

    exact = formula.nodes["value"][~formula.nodes["free"]]
    powers: list[dict[str, Any]] = []
    for index, text in enumerate(texts):
        unit = None if text is None else read_unit(text)
        if text is None or unit is None:
            powers.append({f"?{index}": 1})
        elif unit.offset and unit.offset in exact:  # as in T + 273.15
            powers.append({_ABSOLUTE.get(str(_parse(text)), str(_parse(text))): 1})
        else:
            powers.append(dict(to_units_container(_parse(text))))
    names = list(dict.fromkeys(name for each in powers for name in each))
    target, *columns = (np.array([each.get(name, 0) for name in names], float) for each in powers)

    def spell(exponents: np.ndarray) -> str | None:
        used = {name: e for name, e in zip(names, exponents.round(3).tolist(), strict=True) if e}
        if any(name.startswith("?") for name in used):
            return None
        unit = _registry().Unit(UnitsContainer(used))
        if unit.dimensionless and math.isclose(_registry().Quantity(1.0, unit).m_as(""), 1):
            return ""
        return _LITRE.sub(r"\1L", f"{unit:~C}".replace("**", "^").replace("Δ", ""))

    by_column = dict(zip(formula.variables, columns, strict=True))
    return [spell(each) for each in infer(formula, by_column, target)[0]]
