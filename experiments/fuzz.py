"""Random and damaged input for the formula parser and the reader of saved laws, under caps.

    python -m experiments.fuzz --seconds 60 --seed 0

Each case must be refused with a ValueError, or else be usable: evaluated, printed and saved. It has
`--case-seconds` of processor time, and the process has `--gigabytes` of memory. Unix only.
"""

import argparse
import json
import random
import resource
import signal
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from snip_jax import SNIPRegressor
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import OPERATORS
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.law import report
from snip_jax.law.storage import load_laws, save_laws

X = np.random.default_rng(0).uniform(1, 3, (30, 2))
LEAVES = "x0 x1 x0 x1 0 1 2 9 -1 1000 99999999 0.0 2.5 1e308 1e-320 pi E (1/3) (x0/x0)".split()
FUNCTIONS = [row.name for row in OPERATORS if isinstance(row.symbolic, str)]
SPLINTERS = [*"()[]{},.:'\"\\\0\n_éπ²", "**", "lambda", "9" * 5000, "(" * 300, "-" * 3000, "\ud800"]
VALUES = [None, True, -1, 0, 10**30, 10**400, 1e308, -1e308, 5e-324, "", "inf", "nan", "x" * 10_000]
VALUES += [[], {}, [[]], "\ud800", "<b>$", float("nan")]


class TooSlow(BaseException):
    """A case has used up its time. No `except Exception` in a library can swallow it."""


def random_text(rng: random.Random, depth: int) -> str:
    """A well-formed formula, with numbers that are meant to be awkward."""
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(LEAVES)
    deep = random_text(rng, depth - 1)
    if rng.random() < 0.35:
        return f"{rng.choice(FUNCTIONS)}({deep})"
    sides = rng.sample([deep, random_text(rng, min(depth - 1, 1))], 2)
    return f"({rng.choice(['+', '-', '*', '/', '**']).join(sides)})"


def text_case(rng: random.Random) -> str:
    """A formula, half the time with splinters in it."""
    text = random_text(rng, rng.choice([2, 4, 8, 30]))
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(SPLINTERS) + text[at + rng.randrange(3) :]
    return text


def use_text(text: str) -> None:
    """Parse a formula, and use it."""
    try:
        formula = parse(text, ["x0", "x1"])
    except ValueError as error:
        raise Refused from error
    evaluate(formula, X)
    str(formula)


def law_case(rng: random.Random, saved: str) -> str:
    """A saved law with one value replaced, or with a random formula as its answer."""
    document = json.loads(saved)
    if rng.random() < 0.3:
        law = document["laws"][0]
        nodes = parse(random_text(rng, rng.choice([3, 8, 30]))).nodes.copy()
        nodes["free"] = False
        listed = [[OPERATORS[op].name, *rest] for op, *rest in Formula(nodes).nodes.tolist()]
        law["front"][law["chosen"]] |= {"formula": listed, "constants": []}
        return json.dumps(document)
    holder: Any = document
    key: Any = "laws"
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.9:
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = rng.choice(VALUES)
    return json.dumps(document)


def use_law(content: str, path: Path) -> None:
    """Load a saved law, and use it."""
    path.write_text(content)
    try:
        (law,) = load_laws(path)
    except ValueError as error:
        raise Refused from error
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        law.predict(X)
    report.summary(law).encode()
    report.as_html(law)
    json.dumps(report.as_record(law, None), allow_nan=False)
    save_laws([law], path)


class Refused(Exception):
    """The input got its ValueError."""


def outcome(use: Callable[[str], None], case: str, seconds: float) -> str:
    """What became of one case: used, refused, or the name of what went wrong."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        use(case)
    except Refused:
        return "refused"
    except (Exception, TooSlow) as error:
        return f"FAILED with {type(error).__name__}: {error}"[:100]
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return "used"


def main() -> None:
    """Print the count of each outcome, and the shortest case of each failure."""
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seconds", type=float, default=60)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--case-seconds", type=float, default=5)
    arguments.add_argument("--gigabytes", type=float, default=4)
    options = arguments.parse_args()

    def too_slow(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGVTALRM, too_slow)
    rng, counts, failures = random.Random(options.seed), Counter[tuple[str, str]](), {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "law.json")
        y = 2.7 * X[:, 0] / X[:, 1] + np.random.default_rng(1).normal(0, 0.05, len(X))
        estimator = SNIPRegressor(max_evaluations=100, model=None, random_state=0, n_jobs=1)
        estimator.fit(X, y, y_err=0.05).save(path)
        saved = path.read_text()
        resource.setrlimit(resource.RLIMIT_AS, (int(options.gigabytes * 2**30),) * 2)
        deadline = time.process_time() + options.seconds
        while time.process_time() < deadline:
            cases = [("parser", use_text, text_case(rng)) for _ in range(5)]
            cases.append(("reader", lambda text: use_law(text, path), law_case(rng, saved)))
            for name, use, case in cases:
                key = name, outcome(use, case, options.case_seconds)
                counts[key] += 1
                if key[1].startswith("FAILED"):
                    failures[key] = min(failures.get(key, case), case, key=len)
    for key, count in sorted(counts.items()):
        print(f"{count:7,}", *key, ascii(failures[key][:300]) if key in failures else "")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
