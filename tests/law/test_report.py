import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from snip_jax.law import report
from snip_jax.law.equation import Constant


@pytest.mark.parametrize(
    ("constant", "line"),
    [
        (
            Constant("k", 9.81234, 0.0456, 9.72, 9.9047, "m/s"),
            "k = 9.812 ± 0.046 m/s  (95%: 9.720 to 9.905)",
        ),
        (Constant("k", -6012.3, 231, -6474, -5550), "k = -6010 ± 230  (95%: -6470 to -5550)"),
        (
            Constant("k", 1.26e9, 7e8, 4e8, 3e9),
            "k = 1.26e+09 ± 7.0e+08  (95%: 4.00e+08 to 3.00e+09)",
        ),
        (Constant("k", 2.5, 1e-16, 2.5, 2.5, "K"), "k = 2.5 K"),
        (Constant("k", 2.5), "k = 2.5, which the rows do not determine"),
    ],
)
def test_a_value_stops_at_its_errors_second_digit(law_of, constant, line):
    law = law_of("2.5*x0")
    law = replace(law, front=(replace(law.equation, constants=(constant,)),), chosen=0)
    assert f"  {line}" in report.findings(law)
    json.dumps(report.as_record(law, 1.0), allow_nan=False)


def test_markup_in_a_header_is_escaped(law_of):
    markup = r"<script>1</script> \input{x} 5%"
    law = replace(law_of("2.5*x0", [markup]), target=markup, units={markup: markup})
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(report.as_html(law))
    assert "math" in tags
    assert "script" not in tags
    for text in (report.latex_table(law), report.latex_equation(law)):
        assert not any(part in text for part in (r"\input", "%", "<"))
