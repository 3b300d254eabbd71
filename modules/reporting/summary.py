"""Prints the results table of the last report."""

import csv
import textwrap

from fedloom import layout
from fedloom.errors import UserError
from fedloom.reporting.markup import to_terminal
from fedloom.reporting.tables import SummaryRow, headline_table

SUMMARY = layout.REPORT / "summary.csv"
PAGE = layout.REPORT / "index.html"
TEXT_COLUMNS = ("run", "method")


def read_summary() -> list[SummaryRow]:
    if not SUMMARY.is_file():
        raise UserError(f"{SUMMARY} not found; run `dvc repro`, or `fedloom report` for the finished runs")
    try:
        with SUMMARY.open(encoding="utf-8-sig", newline="") as file:
            return [
                {name: cell if name in TEXT_COLUMNS else float(cell) for name, cell in row.items() if cell}
                for row in csv.DictReader(file)
            ]
    except ValueError as error:
        raise UserError(f"{SUMMARY} was changed by another program; `fedloom report` rewrites it") from error


def print_summary() -> None:
    table = headline_table(read_summary())
    print(
        f"\n{to_terminal(table)}\n\n{textwrap.fill(table.note, 90)}" if table.rows else "No run has finished."
    )
    print(f"\nReport: {PAGE.resolve().as_uri()}\nMLflow: fedloom ui")
