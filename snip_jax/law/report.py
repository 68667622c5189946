"""A law in words and tables: as text, HTML, LaTeX or JSON."""

from __future__ import annotations

import html
import math
from typing import Any

import pandas as pd

from snip_jax.law.equation import Constant, Verdict
from snip_jax.law.fitted import Law
from snip_jax.law.printing import as_mathml
from snip_jax.law.residuals import chi_squared_p
from snip_jax.tables.naming import latex_name, parsable, symbol_names

HEADINGS = ("", "row", "size", "loss", "R²", "formula")
CHOSEN, RIVAL = ">", "~"


def r2_text(r2: float) -> str:
    """R² to six decimals."""
    return f"{r2:z.6f}"


def front_cells(law: Law) -> list[tuple[str, ...]]:
    """The front's cells under `HEADINGS`."""
    marks = dict.fromkeys(law.rivals, RIVAL) | {law.chosen: CHOSEN}
    return [
        (marks.get(i, ""), str(i), str(row.complexity), f"{row.loss:.3g}", r2_text(row.r2))
        + (law.rounded(i),)
        for i, row in enumerate(law.front)
    ]


def constants_frame(law: Law) -> pd.DataFrame:
    """The chosen formula's constants, by name."""
    frame = pd.DataFrame(law.equation.distinct_constants, columns=list(Constant.__annotations__))
    return frame.set_index("name").astype(dict.fromkeys(["value", "error", "low", "high"], float))


def verdict_line(law: Law) -> str:
    """The verdict and its reason, as a sentence."""
    verdict = law.equation.verdict
    lead = "Nothing was found" if verdict is Verdict.NOTHING else verdict.capitalize()
    return f"{lead}: {law.equation.reason}."


def findings(law: Law, seconds: float | None = None) -> list[str]:
    """What there is to say beneath the chosen formula, line by line."""
    row, target = law.equation, law.target
    used = [(law.symbols[j], law.columns[j]) for j in row.formula.variables]
    lines = [f"  {symbol} is the column {name!r}" for symbol, name in used if symbol != name]
    took = "" if seconds is None else f", in {seconds:.1f} s"
    lines += [f"R² = {r2_text(row.r2)} on {law.rows:,} rows{took}", "", verdict_line(law)]
    if row.verdict in (Verdict.NOISE, Verdict.APPROXIMATION):
        size = f"{math.sqrt(abs(row.loss)):.3g} {law.units.get(target, '')}".rstrip()
        lines.append(f"The root-mean-square residual is {size}.")
    if law.outliers:
        lines.append(
            f"Outliers set aside: {law.outliers:,} of the rows. R² and loss leave them out."
        )
    if row.chi_squared is not None:
        p = chi_squared_p(row.chi_squared, row.spare_rows)
        freedom = f"{row.spare_rows:,} degrees of freedom"
        lines.append(f"Chi-squared is {row.chi_squared:.4g} on {freedom} (p = {p:.2g}).")
    rivals = [(law.choose(index), f"row {index}, ") for index in law.rivals]
    if rivals := rivals + [(curve, "") for curve in law.rival_curves]:
        lines.append("The data does not rule out:")
        lines += [
            f"  {each.rounded()}  ({at}R² = {r2_text(each.equation.r2)})" for each, at in rivals
        ]
    if used:
        spans = [
            f"{symbol} from {_span(*law.ranges[name])} {law.units.get(name, '')}".rstrip()
            for symbol, name in used
        ]
        lines.append(f"Fitted for {', '.join(spans)}.")
    if row.constants or law.given:
        lines += ["", f"{target} = {law.rounded(free=True)}, with"]
        lines += [f"  {_constant_line(each, row.digits)}" for each in row.distinct_constants]
        lines += [
            f"  {name} = {value:.12g} {law.units.get(name, '')}".rstrip() + ", as given"
            for name, value in law.given.items()
        ]
        if row.spare_rows > 0 and sum(c.error == math.inf for c in row.distinct_constants) > 1:
            lines.append("Such constants stand in for each other: in a template, give one a value.")
        if row.verdict is Verdict.APPROXIMATION and row.constants:
            lines.append("The errors come from the scatter, and assume that the formula is right.")
    return lines


def _span(low: float, high: float, digits: int = 4) -> str:
    while digits < 17 and f"{low:.{digits - 1}g}" == f"{high:.{digits - 1}g}" and low != high:
        digits += 1
    return f"{low:.{digits}g} to {high:.{digits}g}"


def _constant_line(constant: Constant, digits: int) -> str:
    value, error, unit = constant.value, constant.error, f" {constant.unit or ''}".rstrip()
    if not error < math.inf:
        return f"{constant.name} = {value:.{digits}g}{unit}, which the rows do not determine"
    if error <= 1e-11 * abs(value):
        return f"{constant.name} = {value:.11g}{unit}"
    # The value stops at the error's second digit.
    digits = 2 + math.floor(math.log10(max(abs(value), error))) - math.floor(math.log10(error))
    value_text, error_text, low, high = (
        _digits(number, count)
        for number, count in [
            (value, digits),
            (error, 2),
            (constant.low, digits),
            (constant.high, digits),
        ]
    )
    return f"{constant.name} = {value_text} ± {error_text}{unit}  (95%: {low} to {high})"


def _digits(number: float, count: int) -> str:
    text = f"{number:#.{count}g}".replace(".e", "e").rstrip(".")
    return f"{float(text):.0f}" if "e+" in text and abs(number) < 1e6 else text


def latex_equation(law: Law) -> str:
    """The target, an equals sign, and the chosen formula."""
    return f"{latex_name(symbol_names([law.target])[0])} = {law.latex()}"


def summary(law: Law, seconds: float | None = None) -> str:
    """The chosen formula, how far to believe it, and its LaTeX."""
    formula = f"{law.target} = {law.rounded()}"
    return "\n".join([formula, *findings(law, seconds), "", f"LaTeX: {latex_equation(law)}"])


def as_html(law: Law) -> str:
    """The summary and the front, for a notebook."""
    front = pd.DataFrame(front_cells(law), columns=HEADINGS).to_html(index=False, border=0)
    formula = as_mathml(law.sympy(), law.equation.digits)
    text = html.escape("\n".join(findings(law)))
    # The classes keep MathJax from reading a header's dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f'<p style="font-size: 1.3em">{html.escape(law.target)} = {formula}</p>'
        f"<pre>{text}</pre>{front}</div>"
    )


def latex_table(law: Law) -> str:
    """The front as a `tabular`, which needs the package booktabs. A star marks the answer."""
    star = r" $\star$"
    rows = [
        rf"${law.latex(i)}${star * (i == law.chosen)} & {row.complexity} & ${r2_text(row.r2)}$ \\"
        for i, row in enumerate(law.front)
    ]
    head = [r"\begin{tabular}{lrr}", r"\toprule", r"Formula & Size & $R^2$ \\", r"\midrule"]
    return "\n".join([*head, *rows, r"\bottomrule", r"\end{tabular}"])


def as_record(law: Law, seconds: float | None) -> dict[str, Any]:
    """What `--json` prints, with constants at full precision."""
    row, front = law.equation, law.records()
    record = {
        "formula": front[law.chosen]["formula"],
        "latex": law.latex(),
        "target": law.target,
        "variables": dict(zip(map(parsable, law.symbols), law.columns, strict=True)),
        "r2": row.r2,
        "complexity": row.complexity,
        "rows": law.rows,
        "seconds": seconds,
        "verdict": row.verdict,
        "reason": row.reason,
        "chi_squared": row.chi_squared,
        "degrees_of_freedom": row.spare_rows,
        "outliers": law.outliers,
        "free_formula": law.text(free=True),
        "constants": [
            vars(each) | {"name": parsable(each.name)} for each in row.distinct_constants
        ],
        "given": {parsable(name): value for name, value in law.given.items()},
        "rivals": law.rival_records(),
        "ranges": {law.columns[j]: law.ranges[law.columns[j]] for j in row.formula.variables},
        "units": dict(law.units),
        "front": front,
    }
    return dict(_finite(record))


def _finite(value: Any) -> Any:
    """JSON has no infinity, which an undetermined error or the loss of a huge target would be."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
