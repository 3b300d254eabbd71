"""Where a training's checkpoint lives, and when it may go.

A finished training only marks its folder. DVC has yet to store the outputs, and would delete them if it
were killed before that, so the folder is removed when the next training or evaluation starts.
"""

import shutil
from pathlib import Path

from fedloom import layout


def checkpoint_folder(key: str) -> Path:
    return layout.scratch() / "checkpoints" / key


def mark_finished(folder: Path) -> None:
    (folder / "finished").touch()


def mark_unfinished(folder: Path) -> None:
    (folder / "finished").unlink(missing_ok=True)


def remove_finished() -> None:
    for mark in list(checkpoint_folder("").glob("*/finished")):
        shutil.rmtree(mark.parent, ignore_errors=True)
