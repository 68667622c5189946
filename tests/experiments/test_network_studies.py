import re

import pandas as pd

from experiments import ablation, retrieval


def test_the_gain_is_paired_by_problem():
    missed = {"snip": {0}, "snip-no-model": {0, 1, 2}}
    runs = pd.DataFrame(
        {"suite": "hard", "seed": 0, "problem": i, "method": method, "miss": "x" * (i in misses)}
        for method, misses in missed.items()
        for i in range(10)
    )
    row = ablation.report(runs).loc["hard", "snip-no-model"]
    assert (row["runs"], row["misses"]) == (10, 3)
    # Two gains in ten: 20 points, with a standard error of 13.3 and a t of 2.262.
    assert row["the default's gain, in points"] == "+20.0 (-10.2 to +50.2)"


def test_retrieval_is_far_above_chance(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(retrieval, "CANDIDATES", 16)
    monkeypatch.setattr(retrieval, "LIBRARY", 60)
    retrieval.main(tmp_path / "no data", None, 8)
    shares = [float(each) for each in re.findall(r"([\d.]+)% of", capsys.readouterr().out)]
    held_out, near_misses, matched = shares
    assert held_out > 70 and near_misses > 100 / 17 and matched > 70
