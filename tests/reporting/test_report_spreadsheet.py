import csv
import io
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ral_ray.util.spreadsheet import to_csv

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)


def rows_of(table):
    return list(csv.reader(io.StringIO(to_csv(table).decode(), newline="")))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_and_ids_are_unchanged(dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "-5\n=1"]
    ids = ["007", "-5", "+3.5e-2", "1910.11140", "a=b", "a\r=b", 'naïve, "quoted"']
    table = pd.DataFrame({"=id": pd.Series(formulas + ids, dtype=dtype)})
    assert [cell for (cell,) in rows_of(table)] == ["'=id", *(f"'{text}" for text in formulas), *ids]
    assert list(table["=id"]) == formulas + ids


def test_missing_is_empty_and_whole_numbers_stay_whole():
    table = pd.DataFrame(
        {
            "size": pd.array([25, None], dtype="Int64"),
            "f1": [None, -0.5],
            "mixed": [-3, "=x"],
            "id": [None, "a"],
        },
        index=[7, 7],
    )
    assert to_csv(table) == b"size,f1,mixed,id\n25,,-3,\n,-0.5,'=x,a\n"


@seeded
@given(st.floats(allow_nan=False), st.text(st.characters(codec="utf-8", min_codepoint=1)))
def test_a_row_survives_with_at_most_an_apostrophe_added(value, text):
    _, (written_value, written_text) = rows_of(pd.DataFrame({"value": [value], "text": [text]}))
    assert float(written_value) == value
    assert written_text in (text, f"'{text}")
    assert not written_text.startswith(("=", "@"))


def test_writing_csv_and_the_console_ranking_loads_no_plotting_library():
    modules = "sys, ral_ray.util.spreadsheet, ral_ray.reporting.console"
    script = f"import {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
