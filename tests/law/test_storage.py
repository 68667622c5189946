import json
import random

import pytest

from snip_jax.law import report
from snip_jax.law.storage import MAX_BYTES, load_laws, save_laws

TEXT = "0.1*x0**(3/2) - exp(x5/3) + 1.0*x1 + 2.0*x1"
NEG = ["neg", False, False, 0, 0.0]


@pytest.fixture
def saved(tmp_path, law_of):
    save_laws([law_of(TEXT)], tmp_path / "law.json")
    return tmp_path / "law.json"


def test_a_saved_law_comes_back_exactly(saved, law_of):
    assert "Infinity" not in saved.read_text()
    (law,) = load_laws(saved)
    assert law.front == law_of(TEXT).front
    assert report.as_record(law, 0) == report.as_record(law_of(TEXT), 0)


@pytest.mark.parametrize(
    ("formula", "complaint"),
    [
        ([["add", False, False, 0, 0.0]], "not one tree"),
        ([["variable", False, False, 0, 0.0]] * 2, "not one tree"),
        ([["variable", False, False, 6, 0.0]], "not an operator"),
        ([["__import__('os')", False, False, 0, 0.0]], "not an operator"),
        ([NEG] * 1000, "1 to 300 nodes"),
        ([*[NEG] * 100, ["variable", False, False, 0, 0.0]], "nested more than"),
        ([["constant", True, False, 0, 7.0]], "not those of the formula"),
        ("x0", '"formula" is missing or wrong'),
    ],
)
def test_a_formula_that_is_not_a_tree_is_refused(saved, formula, complaint):
    document = json.loads(saved.read_text())
    document["laws"][0]["front"][0]["formula"] = formula
    saved.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=complaint):
        load_laws(saved)


def test_other_versions_and_other_files_are_refused(saved):
    newer = saved.read_text().replace('"version": 1', '"version": 2')
    cases = {newer: "version is 2", "[" * 100_000: "not a law", " " * (MAX_BYTES + 1): "limit"}
    for content, complaint in cases.items():
        saved.write_text(content)
        with pytest.raises(ValueError, match=complaint):
            load_laws(saved)


def test_a_damaged_file_loads_whole_or_is_refused(saved):
    rng, text, refused = random.Random(0), saved.read_text(), 0
    for _ in range(300):
        start = rng.randrange(len(text))
        patch = rng.choice(["", "-1", "9" * 400, "null", "[]", "{}", '"', "1e999", "true"])
        saved.write_text(text[:start] + patch + text[start + rng.randrange(4) :])
        try:
            (law,) = load_laws(saved)
        except ValueError:
            refused += 1
        else:
            assert report.summary(law)
    assert 0 < refused < 300
