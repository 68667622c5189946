import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from snip_jax import SNIPRegressor
from snip_jax.model.weights import read_weights

ROOT = Path(__file__).parents[1]


def run_notebook(name, folder, **parameters):
    """Run the code cells in a main module with no file, as a kernel does."""
    script = []
    for cell in json.loads((ROOT / "examples" / name).read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            script.append("".join(cell["source"]))
        if "parameters" in cell["metadata"].get("tags", ()):
            script += [f"{name} = {value!r}" for name, value in parameters.items()]
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", "\n".join(script)]
    subprocess.run(command, cwd=folder, env=environment, check=True)


def test_the_first_notebook_finds_the_pendulums_law(tmp_path):
    run_notebook("find_a_formula.ipynb", tmp_path, MAX_TIME=3)
    formula = SNIPRegressor.load(tmp_path / "law.json").sympy()
    assert {symbol.name for symbol in formula.free_symbols} == {"length", "gravity"}
    period = formula.subs(dict.fromkeys(formula.free_symbols, 2))
    assert float(period) == pytest.approx(6.283, rel=0.01)


def test_the_second_notebook_trains_and_fine_tunes(tmp_path):
    changes = {"contrastive.steps": 0, "decoder.steps": 0, "validation_batches": 1}
    sizes = {"PRESET": "smoke", "STEPS": 3, "TUNING_STEPS": 2, "CHANGES": changes}
    run_notebook("pretrain_on_tpu.ipynb", tmp_path, WORKDIR=str(tmp_path / "run"), **sizes)
    assert read_weights(tmp_path / "run").step == 3
    assert read_weights(tmp_path / "run-tuned").data.prior == "oscillations"
