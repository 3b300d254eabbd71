"""The user's CSV of path, label and client."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from fedloom.errors import UserError

MAX_BYTES = 500_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_COLUMN_WORDS = {
    "path": {"path", "file", "filepath", "filename", "image", "imagepath"},
    "label": {"label", "class", "classname"},
    "client": {"client", "clientid", "owner", "ownerid"},
}


class Entry(NamedTuple):
    """`path` is absolute, or starts at the CSV's folder."""

    path: str
    label: str
    client: str | None


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is above the limit of {MAX_BYTES // 10**6} MB for a CSV")
        return list(io.StringIO(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise UserError(f"data.source: cannot read {path}: {error.strerror}") from error


def _columns(cells: list[str]) -> dict[str, list[int]]:
    """A column under its own name wins over one under another word for it."""
    words = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
    return {
        column: [
            index for index, word in enumerate(words) if word in ({column} if column in words else known)
        ]
        for column, known in _COLUMN_WORDS.items()
    }


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The header's position, below any title, and the separator that it uses."""
    for position, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            columns = _columns(line.split(separator))
            if columns["path"] and columns["label"]:
                return position, separator
    raise UserError(f"{path} has no header that names the columns path and label; add `path,label,client`")


def _filled_rows(path: Path, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells, the header first."""
    start, separator = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield start + reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {start + reader.line_num}: {error}; is a quote left open?") from error


def _loose_form(value: str) -> object:
    """Equal for `Cat` and `cat.`, or `1` and `1.0`. Single letters keep their case, as handwriting needs."""
    text = unicodedata.normalize("NFKC", value).rstrip(".")
    if re.fullmatch(r"\d+(\.\d+)?([eE][-+]\d\d?)?", text):
        return Decimal(text)
    return text.casefold() if len(text) > 1 else text


def _refuse_near_twins(path: Path, column: str, first_lines: dict[str, int]) -> None:
    """Two spellings of one word may be a slip or two names, and only the user knows which."""
    spellings: dict[object, str] = {}
    for value, line in first_lines.items():
        other = spellings.setdefault(_loose_form(value), value)
        if other != value:
            raise UserError(
                f"{path}, line {line}: the {column} '{value}' looks like '{other}' on line "
                f"{first_lines[other]}; spell them alike, or rename one"
            )


def read_manifest(path: Path) -> list[Entry]:
    rows = _filled_rows(path, _read_lines(path))
    line, header = next(rows)
    found = {column: indices for column, indices in _columns(header).items() if indices}
    if any(len(indices) > 1 for indices in found.values()) or not {"path", "label"} <= found.keys():
        raise UserError(f"{path}, line {line}: the header must name path, label and any client once each")
    entries = []
    first_lines: dict[str, dict[str, int]] = {column: {} for column in found}
    for line, cells in rows:
        if cells == header:
            continue
        if any(cells[len(header) :]):
            raise UserError(f"{path}, line {line}: more cells than the header; quote values with a separator")
        values = {column: cells[index] if index < len(cells) else "" for column, (index,) in found.items()}
        values["path"] = values["path"].replace("\\", "/").removeprefix("./")
        for column, value in values.items():
            if not value:
                raise UserError(f"{path}, line {line}: no {column}; fill it in or remove the line")
            first = first_lines[column].setdefault(value, line)
            if column == "path" and first != line:
                raise UserError(f"{path}, line {line}: {value} is already on line {first}; remove one")
        if not (path.parent / values["path"]).is_file():
            raise UserError(
                f"{path}, line {line}: the image '{values['path']}' was not found; "
                "paths start at the CSV's folder"
            )
        entries.append(Entry(values["path"], values["label"], values.get("client")))
    if not entries:
        raise UserError(f"{path} lists no images below its header")
    for column in ("label", "client"):
        _refuse_near_twins(path, column, first_lines.get(column, {}))
    return entries
