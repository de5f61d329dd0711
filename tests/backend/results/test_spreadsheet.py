import csv
import io

import pytest

from tailwatch.core.results.spreadsheet import as_csv


def read_back(*cells):
    text = as_csv(["column"], [cells])
    assert text.startswith("\ufeff")
    return list(csv.reader(io.StringIO(text[1:], newline="")))[1]


@pytest.mark.parametrize(
    "text",
    [
        "=1+1",
        "+1",
        "-x",
        "@SUM(A1)",
        " =1",
        "\t=1",
        "\r=1",
        "\uff1d1",
        "1.10",
        "12e4567",
        "3-4",
        "TRUE",
    ],
)
def test_text_that_a_spreadsheet_would_compute_or_convert_is_marked_as_text(text):
    assert read_back(text) == [f"'{text}"]


def test_numbers_and_ordinary_text_are_left_alone():
    assert read_back(-0.25, 3, None, 'a, "b"\nc', "2 fixes") == [
        "-0.25",
        "3",
        "",
        'a, "b"\nc',
        "2 fixes",
    ]


def test_another_separator_cannot_split_text_into_a_formula():
    assert as_csv(["column"], [["a;=1+1"]]).splitlines()[1] == '"a;=1+1"'


def test_a_header_is_text_too():
    assert as_csv(["=1+1.time (ns)", "p50"], []) == '\ufeff"\'=1+1.time (ns)","p50"\r\n'
