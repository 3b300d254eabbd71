"""A table of text in each output format. Whatever a user wrote stays text in all of them."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

LATEX_SPECIALS = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1  # the leading ones; the others hold numbers and align right


def _one_line(text: str) -> str:
    return " ".join(text.split())


def markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|$&~#]|^[-+](?!\d)", r"\\\g<0>", _one_line(text))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)  # else it would start a numbered list


def latex_text(text: str) -> str:
    return _one_line(text).translate(LATEX_SPECIALS)


def to_markdown(table: Table) -> str:
    rule = ["---" if index < table.text_columns else "---:" for index in range(len(table.header))]
    header, *rows = ([markdown_text(cell) for cell in row] for row in (table.header, *table.rows))
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    parts = [f"## {markdown_text(table.title)}", markdown_text(table.note), grid]
    return "\n\n".join(filter(None, parts)) + "\n"


def to_latex(table: Table) -> str:
    header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in (table.header, *table.rows))
    alignment = ("l" * table.text_columns).ljust(len(table.header), "r")
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([f"% {_one_line(table.title)}", *lines, r"\end{tabular}", ""])


def to_terminal(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < table.text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in (table.header, ["-" * width for width in widths], *table.rows)
    )


def _spreadsheet_cell(value: object) -> object:
    """Spreadsheets evaluate a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_spreadsheet_cell, columns))
        writer.writerows([_spreadsheet_cell(row.get(column)) for column in columns] for row in rows)
