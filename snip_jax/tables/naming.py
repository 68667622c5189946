"""From column headers to symbols, and from symbols to text that SymPy and LaTeX read rightly."""

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import sympy
from sympy.printing.latex import translate

from snip_jax.formula.operators import OPERATORS
from snip_jax.units import split_bare_unit

_UNITS = re.compile(r"\s+\(.*\)\s*$|\s*\[.*\]\s*$")
# What a printed formula uses these words for is not a column.
_FORMULA_WORDS = {"pi", *(row.symbolic for row in OPERATORS if isinstance(row.symbolic, str))}
_SYMPY_WORDS = {*sympy.__all__, *dir(builtins), *keyword.kwlist}


def without_units(column: str) -> str:
    """`mass (kg)`, `mass[kg]` and `mass / kg` are `mass`, but `log(x)` is itself."""
    name, brackets = _UNITS.subn("", unicodedata.normalize("NFKC", column))
    return (name if brackets else split_bare_unit(name)[0]) or column


def _identifier(text: str) -> str:
    # Python normalises identifiers, so a symbol that is not normalised would not read back.
    letters = (c if f"x{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", text))
    name = "_".join("".join(letters).replace("_", " ").split()) or "x"
    if name in _FORMULA_WORDS:
        return f"{name}_"
    return name if name.isidentifier() else f"x_{name}"


def symbol_names(columns: Sequence[str]) -> tuple[str, ...]:
    """A distinct identifier for each column, as like its header as can be."""
    short = [_identifier(without_units(column)) for column in columns]
    counts = Counter(short)
    names: dict[str, None] = {}
    for column, name in zip(columns, short, strict=True):
        name = stem = name if counts[name] == 1 else _identifier(column)
        copy = 1
        while name in names or (name != stem and name in counts):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return tuple(names)


def parsable(name: str) -> str:
    """The symbol for text that `sympify` will read, to which `E`, `N` and `lambda` are taken."""
    return f"{name}_" if name in _SYMPY_WORDS else name


def latex_name(name: str) -> str:
    """A symbol in LaTeX. SymPy's own printer would turn `mbar` into m with a bar."""
    stem, subscript = re.split(r"_|(?=\d+$)|$", name.rstrip("_"), maxsplit=1)
    if _latex_word(stem).startswith(r"\mathrm") and re.match(r"[^\W\d_]{2}", subscript):
        # `body_mass` is two words, where `v_max` and `Re_c` have subscripts.
        words = ("".join(map(_latex_letter, word)).strip() for word in name.strip("_").split("_"))
        return r"\mathrm{" + r"\ ".join(words) + "}"
    return _latex_word(stem) + (f"_{{{_latex_word(subscript)}}}" if subscript else "")


def _latex_word(word: str) -> str:
    if (greek := translate(word)) == f"\\{word}":
        return greek
    letters = "".join(map(_latex_letter, word)).strip()
    is_word = re.search(r"[A-Za-z]{2}", word)
    return rf"\mathrm{{{letters}}}" if is_word else letters


def _latex_letter(letter: str) -> str:
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, ""))
    if greek is None:
        return r"\_" if letter == "_" else letter
    name = greek[2].lower().replace("lamda", "lambda")
    return translate(name.title() if greek[1] == "CAPITAL" else name) + " "
