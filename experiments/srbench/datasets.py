"""A folder in PMLB's layout: its tables, the laws in its metadata, and how to fill it."""

import gzip
import re
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
import pandas as pd
import sympy
import yaml

from experiments.batch.results import write_atomically
from experiments.benchmark.expressions import Adjustable, read
from experiments.benchmark.problems import Range, generator

GROUPS = ("strogatz", "feynman", "blackbox")
FEYNMAN_ROWS = 100_000
DOWNLOAD_PATIENCE = 60

_WORDS = {name: name for name in "pi sqrt exp log sin cos tan cot tanh".split()}
_WORDS |= {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}


def group(name: str) -> str:
    """Which of the `GROUPS` a data set is in."""
    prefix = name.partition("_")[0]
    return prefix if prefix in GROUPS else "blackbox"


def table_path(data: Path, name: str) -> Path:
    """Where PMLB keeps a table."""
    return data / name / f"{name}.tsv.gz"


def metadata(data: Path, name: str) -> dict[str, Any]:
    """PMLB's description of a data set."""
    return yaml.safe_load((data / name / "metadata.yaml").read_bytes())


def in_paper() -> list[str]:
    """The 119 Feynman, 14 Strogatz and 55 black-box sets on which the paper has results."""
    return Path(__file__).with_name("paper_datasets.txt").read_text().split()


def in_folder(data: Path) -> list[str]:
    """The data sets in a folder, but for those whose metadata says that they are classification."""
    names = []
    for folder in sorted(data.glob("*/")):
        described = folder / "metadata.yaml"
        text = described.read_bytes() if described.exists() else b""
        is_set = text or table_path(data, folder.name).exists()
        if is_set and not re.search(rb"^task:\s*classification", text, re.MULTILINE):
            names.append(folder.name)
    if not names:
        raise ValueError(f"{data} holds no NAME/NAME.tsv.gz: give a folder like PMLB's datasets/.")
    return names


def law(data: Path, name: str, columns: list[str]) -> sympy.Expr:
    """The first equation in a data set's description, in x0, x1, ..."""
    equation = re.search(r"=(.*)", metadata(data, name)["description"])
    if equation is None:
        raise ValueError(f"The metadata of {name} holds no equation.")
    plain = [f"x{index}" for index in range(len(columns))]
    words = _WORDS | dict(zip(columns, plain, strict=True))
    # SymPy evaluates what it reads, so it gets nothing but numbers, arithmetic and these words.
    tokens = re.findall(r"[0-9.]+(?:e[-+]?[0-9]+)?|\w+|\*\*|\S", equation[1])
    for token in tokens:
        if token not in words and not re.fullmatch(r"\.?\d[-+e.\d]*|\*\*|[-+*/()]", token):
            raise ValueError(f"The equation of {name} holds {token!r}, which is not a column.")
    return read(" ".join(words.get(token, token) for token in tokens), plain)


def table(data: Path, name: str) -> pd.DataFrame:
    """A data set's columns and `target`. A missing Feynman table is sampled from its law."""
    if table_path(data, name).exists():
        import pmlb

        # pmlb's own way of dropping rows is deprecated in pandas.
        return pmlb.fetch_data(name, local_cache_dir=str(data), dropna=False).dropna().astype(float)
    if group(name) != "feynman":
        raise ValueError(f"{table_path(data, name)} is missing.")
    about = metadata(data, name)
    limits = re.findall(r"(\w+) in \[(.+),(.+)\]", about["description"])
    rng = generator(name, 0, "rows")
    inputs = pd.DataFrame(
        {
            each: Range(float(low), float(high)).sample(rng, FEYNMAN_ROWS)
            for each, low, high in limits
        }
    )
    formula = Adjustable(law(data, name, list(inputs)), len(limits))
    return inputs.assign(target=formula(inputs.to_numpy())).dropna()


def store(data: Path, name: str, rows: pd.DataFrame) -> None:
    """Put a table into the folder."""
    text = rows.to_csv(sep="\t", index=False)
    write_atomically(table_path(data, name), gzip.compress(text.encode(), compresslevel=1))


def download(data: Path, names: list[str]) -> None:
    """Fetch from PMLB what the folder lacks of these data sets."""
    from pmlb import pmlb

    # The released package knows only the black-box names, though its repository holds them all.
    pmlb.dataset_names.extend(set(names) - set(pmlb.dataset_names))
    for name in names:
        described = data / name / "metadata.yaml"
        try:
            if not table_path(data, name).exists():
                store(data, name, pmlb.fetch_data(name, dropna=False))
            if group(name) != "blackbox" and not described.exists():
                address = f"{pmlb.GITHUB_URL}/{name}/metadata.yaml"
                with urlopen(address, timeout=DOWNLOAD_PATIENCE) as reply:
                    write_atomically(described, reply.read())
        except (OSError, ValueError) as error:
            raise ValueError(
                f"Could not download {name} from PMLB ({type(error).__name__}). Try again, or "
                "give a copy of PMLB's datasets/ folder as --data."
            ) from None


def make_up(data: Path) -> None:
    """Fill a folder with one invented data set for each group, to try an installation."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-2, 2, (2, 200))
    noisy = 3 * x + y**2 + rng.normal(0, 0.5, len(x))
    store(data, "invented", pd.DataFrame({"x": x, "y": y, "target": noisy}))
    store(data, "strogatz_invented", pd.DataFrame({"x": x, "y": y, "target": x - 2 * x * y}))
    descriptions = {
        "strogatz_invented": "x' = x - 2 * x * y",
        "feynman_invented": "T = 2*pi*sqrt(I/kappa)\nI in [1.0,5.0]\nkappa in [1.0,5.0]",
    }
    for name, description in descriptions.items():
        text = yaml.safe_dump({"description": description})
        write_atomically(data / name / "metadata.yaml", text.encode())
