"""The user's own cells in a workbook that is written from a text file."""

import csv

import pytest
from openpyxl import load_workbook
from panels import answering, run

COLUMNS = {
    "currency": ["$1,200.50", "(3.00)", "7"],
    "side": ["12.00 CR", "4.00", "5.00 DR"],
    "long": ["12345678901234567", "12", "13"],
    "amount": ["1,200.50", "(3.00)", "1.10"],
}


@pytest.fixture
def exported():
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([[*COLUMNS], *zip(*COLUMNS.values(), strict=True)])
    run(answering("tech"), "rows.csv", save_as="out.xlsx")
    return {top.value: cells for top, *cells in load_workbook("out.xlsx").active.columns}


def test_a_column_is_text_throughout_if_one_cell_must_be(exported):
    for name in ("currency", "side", "long"):
        assert [cell.value for cell in exported[name]] == COLUMNS[name]


def test_numbers_are_formatted_as_they_were_written(exported):
    assert [(cell.value, cell.number_format) for cell in exported["amount"]] == [
        (1200.5, "#,##0.00"),
        (-3, "0.00;(0.00)"),
        (1.1, "0.00"),
    ]
