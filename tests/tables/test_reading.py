import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from snip_jax.tables import reading
from snip_jax.tables.reading import read_table

CLEAN = "T [°C],rate\n-1.5,1200.25\n20,3e-05\n35.125,7\n"
VALUES = {"T [°C]": [-1.5, 20, 35.125], "rate": [1200.25, 3e-5, 7]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def values(path, **options):
    table = read_table(path, **options)
    numbers = pd.DataFrame({name: table.column(name).values for name in table.cells})
    return numbers.dropna(axis=1, how="all").dropna().to_dict("list")


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("-1.5", "−1.5").replace("1200.25", '"1,200.25"'),
        CLEAN.replace("T [°C]", '"T\n[°C]"'),
        CLEAN.replace("rate\n", "rate\n(°C),(1/s)\n"),
        "Run 7 of 2026\nOperator,Kim\nPressure,101.3\n\n" + CLEAN,
        *[CLEAN.replace("-1.5", minus) for minus in ("(1.5)", "1.5-", "－１．５")],
        *[CLEAN.replace("3e-05", power) for power in ("3×10⁻⁵", "3 x 10^-5", "3.0D-05")],
        "T [°C];rate\n-1,5 °C;1200,25 1/s\n20 °C;3e-05 1/s\n35,125°C;7 1/s\n",
        "T [°C];rate\n-1,5;1200,25 ± 0,5\n20,0;0,00003 ± 0,5\n35,125;7,0 ± 0,5\n",
        "T [°C],-1.5,20,35.125\nrate,1200.25,3e-05,7\n",
        EUROPEAN,
        "sep=;\n" + EUROPEAN.replace("1200", "1.200"),
        "name,T [°C],rate\na,-1.5,1200.25\nb,20,3e-05\nc,35.125,7\nTotal,53.625,1207.25\n",
    ],
)
def test_ways_of_saving_one_table(file, content):
    assert values(file(content)) == VALUES


def test_other_formats(file, tmp_path):
    frame = pd.DataFrame(VALUES)
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.set_index("T [°C]").to_parquet(tmp_path / "t.parquet")
    file(gzip.compress(CLEAN.encode()), "t.csv.gz")
    for name in ("t.xlsx", "t.parquet", "t.csv.gz"):
        assert values(tmp_path / name) == VALUES


def test_a_later_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as workbook:
        pd.DataFrame({"Read me": ["hello"]}).to_excel(workbook, sheet_name="notes", index=False)
        pd.DataFrame(VALUES).to_excel(workbook, sheet_name="data", index=False)
    with pytest.raises(ValueError, match="--sheet chooses among .*'data'"):
        read_table(path, sheet="notes")
    assert values(path, sheet="data") == values(path, expected=["rate"]) == VALUES


def test_a_sheet_of_true_numbers_and_typed_decimal_commas(tmp_path):
    pd.DataFrame({**VALUES, "T [°C]": ["-1,5", 20, 35.125]}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    assert values(tmp_path / "t.xlsx") == VALUES


def test_units_beneath_the_header_or_in_the_cells(file):
    table = read_table(file("t,v,w\n(ms),[mV],\n1,2,5 kg\n3,4,6 kg\n"))
    assert [table.column(name).unit for name in "tvw"] == ["ms", "mV", "kg"]
    assert len(table.cells) == 2


@pytest.mark.parametrize("cells", [("5 g", "2 kg", "3 kg"), ("5 g", "2", "3")])
def test_a_cell_in_another_unit_is_not_a_number(file, cells):
    table = read_table(file("x,mass\n" + "".join(f"1,{cell}\n" for cell in cells)))
    assert np.isnan(table.column("mass").values.iloc[0])


def test_error_bars_in_the_cells(file):
    numbers = read_table(file("x,g\n1,9.8 ± 0.2\n2,9.81+/-0.03\n3,9.812(15)\n")).column("g")
    assert list(numbers.values) == [9.8, 9.81, 9.812]
    assert list(numbers.errors) == pytest.approx([0.2, 0.03, 0.015])


def test_headers_may_look_like_measurements(file):
    assert values(file("450 nm,500 nm\n1,2\n3,4\n")) == {"450 nm": [1, 3], "500 nm": [2, 4]}


def test_small_files_that_unpack_to_huge_tables_are_refused(tmp_path, monkeypatch):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="spans over"):
        read_table(tmp_path / "t.xlsx")
    monkeypatch.setattr(reading, "MAX_BYTES", 100_000)
    pd.DataFrame({"x": np.zeros(100_000)}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="limit of 100,000 bytes"):
        read_table(tmp_path / "t.parquet")


def test_what_numpy_saves(tmp_path):
    np.savetxt(tmp_path / "t.txt", [[1, 2.5], [3, 4.5]], header="x y")
    assert values(tmp_path / "t.txt") == {"x": [1, 3], "y": [2.5, 4.5]}


def test_one_column(file):
    assert values(file("mass (kg)\n1.5\n2\n")) == {"mass (kg)": [1.5, 2]}


def test_numbers_keep_every_digit(file):
    path = file("a,b\n0.000000000000000000016,0.30000000000000004\n1,2\n")
    assert values(path) == {"a": [1.6e-20, 1], "b": [0.1 + 0.2, 2]}


def test_an_expected_name_tells_the_header_from_bare_units(file):
    assert values(file("t,v\nms,mV\n1,2\n3,4\n"), expected=["v"]) == {"t": [1, 3], "v": [2, 4]}


def test_rows_are_numbered_as_in_the_file(file):
    assert list(read_table(file("Title\n\na,b\n1,2\n\n3,4\n")).cells.index) == [4, 6]


def test_an_open_decimal_mark_is_asked_for(file):
    path = file("a;b\n1,250;2\n3,500;4\n")
    with pytest.raises(ValueError, match="'1,250' could hold decimals or thousands"):
        read_table(path)
    assert values(path, decimal=",")["a"] == [1.25, 3.5]
    assert values(path, decimal=".")["a"] == [1250, 3500]


@pytest.mark.parametrize(
    ("content", "name", "complaint"),
    [
        ("", "t.csv", "no numbers"),
        ("a,b\nx,y\n", "t.csv", "no numbers"),
        ("1,2\n3,4\n", "t.csv", "no header"),
        ("a,a\n1,2\n", "t.csv", "2 columns are named 'a'"),
        ("a,b\n1,2\n3,5,4\n", "t.csv", "line 3 has more cells"),
        ("a,b\n" + "1,2\n" * 400 + "3,5,4\n", "t.csv", "line 402"),
        ("mass (kg) t\n1 2\n3 4\n", "t.txt", "differ in length"),
        (bytes(range(256)), "t.csv", "not text"),
        ("a,b\n1,2\n", "t.xlsx", "not a workbook"),
        ("a,b\n1,2\n", "t.parquet", "not Parquet"),
        ("a,b\n1,2\n", "t.xls", "Save it as .xlsx or CSV"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_cannot_be_read_says_why(file, content, name, complaint):
    with pytest.raises(ValueError, match=complaint):
        read_table(file(content, name))


def test_the_size_limit_holds_after_decompression(file, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_table(file(gzip.compress(CLEAN.encode() * 100), "t.csv.gz"))
