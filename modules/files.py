"""The small JSON files that stages pass to each other."""

import json
from pathlib import Path
from typing import Any

from fedloom.errors import UserError
from fedloom.layout import stage_plan


def read_plan(stage: str, run: str = "") -> dict[str, Any]:
    """`settings`: the sections that the stage reads; `code`: a fingerprint of the code that it runs."""
    path = stage_plan(stage, run)
    if not path.is_file():
        raise UserError(f"{path} not found; stages are meant to be started by `dvc repro`")
    return read_json(path)


def read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8", newline="\n")


def require_format(found: object, supported: int, path: Path) -> None:
    if found != supported:
        raise UserError(
            f"{path} has format version {found}, and this fedloom reads {supported}; upgrade fedloom"
        )
