"""What every reader hands to preprocessing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedloom.errors import UserError


class FileSpan(NamedTuple):
    """An encoded image that a worker reads for itself: a whole file, or bytes inside an archive."""

    path: str
    offset: int = 0
    size: int = -1


class Sample(NamedTuple):
    """`image` is an encoded file, or uint8 pixels as [channel, row, column]. `name` is for messages."""

    name: str
    image: bytes | FileSpan | np.ndarray
    label: int
    owner: str | None = None


class Part(NamedTuple):
    """A stretch of a source, such as a shard, that resumed work can skip unread."""

    read: Callable[[], Iterable[Sample]]
    images: int | None = None


@dataclass(frozen=True)
class Source:
    """`encoded` images are worth decoding in other processes; ready pixels are not."""

    classes: tuple[str, ...]
    parts: list[Part]
    encoded: bool


@contextmanager
def reading(file: object, expected: str, *faults: type[Exception]) -> Iterator[None]:
    """Turns a library's complaint about a file into a refusal that names the file."""
    complaints: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, *faults)
    try:
        yield
    except complaints as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"Cannot read {file} as {expected}: {cause}. Replace or remove it") from error
