import subprocess
import sys

import pytest

from snip_jax.formula.parser import parse
from snip_jax.units import constant_units, read_unit, unit_in_header


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("T [°C]", "°C"),
        ("Temp (F)", "°F"),
        ("charge (C)", "C"),
        ("mass (kg)", "kg"),
        ("c [J/(kg K)]", "J/(kg K)"),
        ("k (L mol-1 s-1)", "L mol-1 s-1"),
        ("Zeit / min", "min"),
        ("c / J/(kg K)", "J/(kg K)"),
        ("c/(mol/L)", "mol/L"),
        ("T, min (°C)", "°C"),
        ("Discharge, m3/s", "m3/s"),
        ("T/°C", "°C"),
        ("Temperatur in °C", "°C"),
        ("air_temp_C", "°C"),
        ("T_degF", "degF"),
        ("T_C", None),
        ("x/L", None),
        ("length, total", None),
        ("acidity (pH)", None),
        ("mass", None),
        ("v(t)", None),
        ("x (mean)", None),
        ("x (2019)", None),
        ("x []", None),
        ("x [9**9**9**9]", None),
        ("x [m^99^99^99]", None),
        ("x [Ym^99]", None),
        ("x [__import__('os')]", None),
        ("x [m/]", None),
    ],
)
def test_units_in_headers(header, unit):
    assert unit_in_header(header) == unit


def test_spellings_of_one_unit_agree():
    assert len({read_unit(each) for each in ("m/s^2", "m/s²", "m s-2", "m/s2", "m*s**-2")}) == 1
    assert read_unit("km").scale == 1000 and not any(read_unit("%").dimension)


def test_temperatures_have_offsets_and_decibels_no_scale():
    assert [read_unit(each).offset for each in ("℃", "degF", "K", "°C/s")] == [273.15, 459.67, 0, 0]
    assert read_unit("dB") is None


@pytest.mark.parametrize(
    ("formula", "x_units", "y_units", "units"),
    [
        ("2.5*exp(-3.5/(x0 + 27315/100))", ["°C"], "1/s", ["1/s", "K"]),
        ("2.5*x0 + 3.5", ["s"], "°C", ["°C/s", "°C"]),
        ("2.5*x0/(x0 + 3.5)", ["kPa"], "mol", ["mol", "kPa"]),
        ("2.5*x0*x1", ["kg", "m/s^2"], "N", [""]),
        ("x0 + 2.5*x1", ["km", "m"], "km", ["km/m"]),
        ("2.5*x0**1.5", ["m"], "s", ["s/m^1.5", ""]),
        ("2.5*sin(3.5*x0) + 4.5*x1", ["s", None], "m", ["m", "1/s", None]),
        ("2.5*exp(3.5*x0)", ["s"], None, [None, "1/s"]),
        ("2.5*x0", ["mg/mL"], "", ["mL/mg"]),
        ("2.5*x0", None, None, [None]),
    ],
)
def test_the_units_of_constants(formula, x_units, y_units, units):
    assert constant_units(parse(formula), x_units, y_units) == units


def test_pint_waits_for_a_unit():
    code = (
        "import sys, snip_jax.knowledge as k, snip_jax.units as u; k.read_knowledge(['x'], "
        "x_units=[u.unit_in_header('x')]); sys.exit('pint' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
