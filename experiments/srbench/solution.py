"""SRBench's rule for a symbolic solution. As a script, it applies the rule within a time limit."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import sympy

from experiments.benchmark.expressions import size
from experiments.benchmark.worker import ROOT

NEGLIGIBLE = 1e-4
DIGITS = 3
MIN_R2 = 0.5
# SymPy can take for ever over a long formula. Processor time, which a busy machine leaves alone.
CPU_SECONDS = 10


def rounded(expression: sympy.Expr) -> sympy.Expr:
    """With small decimals as 0, and the others to three places and at most three digits."""
    return expression.xreplace(
        {
            number: sympy.S.Zero
            if abs(number) < NEGLIGIBLE
            else sympy.Float(round(number, DIGITS), DIGITS)
            for number in expression.atoms(sympy.Float)
        }
    )


def assess(formula: str, law: str, r2: float | None) -> Iterator[dict[str, Any]]:
    """First the simplified formula and its size, then whether it is the law."""
    # Like SRBench's, these symbols carry no assumptions, and pi is a decimal.
    found, true = (
        rounded(sympy.sympify(text).subs(sympy.pi, sympy.pi.n())) for text in (formula, law)
    )
    found = sympy.simplify(found, ratio=1)
    yield {"simplified": str(found), "simplified_size": size(found)}
    if r2 is None or r2 <= MIN_R2 or found.is_zero or found.has(sympy.nan, sympy.zoo):
        yield {"solution": False}
        return
    difference = rounded(true - found)
    yield {
        "solution": bool(
            difference.is_constant()
            or rounded(found / true).is_constant()
            or rounded(sympy.simplify(difference, ratio=1)).is_constant()
        )
    }


def assess_in_time(formula: str, law: str, r2: float | None) -> dict[str, Any]:
    """All of `assess`. If SymPy fails or runs out of time, it is no solution and not `judged`."""
    child = subprocess.run(
        [sys.executable, "-m", "experiments.srbench.solution", str(CPU_SECONDS)],
        input=json.dumps([formula, law, r2]),
        capture_output=True,
        text=True,
        cwd=ROOT,
        process_group=0,
    )
    verdict = {"solution": False, "judged": child.returncode == 0}
    for line in child.stdout.splitlines():
        verdict |= json.loads(line)
    return verdict


if __name__ == "__main__":
    signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))  # Its signal ends the process.
    for part in assess(*json.load(sys.stdin)):
        print(json.dumps(part), flush=True)
