"""One file for each run, which is either whole or absent."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

VERSION = 1

type Record = dict[str, Any]


def write_atomically(path: Path, content: bytes) -> None:
    """Write beside the file and rename, so that a killed process leaves no half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def save(path: Path, record: Record) -> None:
    """Store a run's result."""
    write_atomically(path, json.dumps({"version": VERSION} | record, indent=1).encode())


def load(path: Path) -> Record:
    """A run's result."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    if not isinstance(record, dict) or record.get("version") != VERSION:
        raise ValueError(f"{path} is no result of version {VERSION}: delete it to run it again.")
    return record


def finished(folder: Path) -> pd.DataFrame:
    """A row for each run under `folder`. One that left no usable formula has the worst R²."""
    paths = sorted(folder.glob("*/*.json"))
    if not paths:
        raise ValueError(f"{folder} holds no results yet: run the experiment, or check --out.")
    runs = pd.DataFrame([load(path) | {"label": path.parent.name} for path in paths])
    numbers = runs.reindex(columns=["r2", "size", "binary_size", "seconds"]).astype(float)
    return runs.assign(**numbers.fillna({"r2": -np.inf}))
