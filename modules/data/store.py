"""A preprocessed dataset: raw pixels to map into memory, a small table of rows, and a description."""

import hashlib
import mmap
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fedloom.errors import UserError
from fedloom.files import read_json, require_format, write_json

FORMAT = 1
IMAGES, ROWS, DESCRIPTION = "images.bin", "rows.safetensors", "store.json"
PRIVATE_IMAGES = "private-images.bin"  # beside the store, where `dvc push` leaves it out
NO_OWNER = -1
_MAP_NORESERVE = 0x4000  # the mmap module names it only from Python 3.13


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    channels: int
    size: int
    classes: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    digest: str

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "DatasetInfo":
        tuples: dict[str, Any] = {key: tuple(fields[key]) for key in ("classes", "mean", "std")}
        return cls(**fields | tuples)


@dataclass(frozen=True, eq=False)
class Store:
    """The arrays have a row an image, in the source's order. `owners` index `owner_names`."""

    info: DatasetInfo
    images: np.ndarray
    labels: np.ndarray
    owners: np.ndarray
    owner_names: tuple[str, ...]
    image_digests: np.ndarray

    def content_order(self) -> np.ndarray:
        """All rows, in a sequence that depends on what they hold and not on the source's order."""
        return _content_order(self.image_digests, self.labels, self.owners)


def _content_order(image_digests: np.ndarray, labels: np.ndarray, owners: np.ndarray) -> np.ndarray:
    return np.lexsort((owners, labels, image_digests)).astype(np.int64)


def describe_store(
    folder: Path,
    info: DatasetInfo,
    image_digests: np.ndarray,
    labels: np.ndarray,
    owners: np.ndarray,
    owner_names: list[str],
) -> None:
    """Completes a folder that already holds the pixels. The digest of `info` is filled in here."""
    order = _content_order(image_digests, labels, owners)
    columns = {"image_digests": image_digests, "labels": labels, "owners": owners}
    digest = hashlib.sha256(b"".join(column[order].tobytes() for column in columns.values())).hexdigest()
    contiguous = {name: np.ascontiguousarray(column) for name, column in columns.items()}
    (folder / ROWS).write_bytes(safetensors.numpy.save(contiguous))
    write_json(
        folder / DESCRIPTION,
        {"format": FORMAT, **asdict(replace(info, digest=digest)), "owners": owner_names},
    )


def _map_privately(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Writable, as torch wants, yet no write reaches the file.

    Linux refuses NumPy's mode "c" for a file larger than memory, since it reserves room for a full copy.
    """
    private: dict[str, Any] = {"access": mmap.ACCESS_COPY}
    if sys.platform == "linux":
        private = {"flags": mmap.MAP_PRIVATE | _MAP_NORESERVE}
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, **private)
    return np.frombuffer(mapping, np.uint8).reshape(shape).view(np.memmap)


def set_aside_private_images(folder: Path, private: bool) -> None:
    """Public pixels stay in the store, and the private file then holds a placeholder.

    DVC has one `push` flag for an output, whatever the dataset, and `dvc pull` fails on an output whose
    content it cannot find. The store's own placeholder supplies that content.
    """
    placeholder = b"no private images\n"  # DVC warns of an empty output
    (folder / "placeholder").write_bytes(placeholder)
    if private:
        (folder / IMAGES).replace(folder.parent / PRIVATE_IMAGES)
    else:
        (folder.parent / PRIVATE_IMAGES).write_bytes(placeholder)


def open_store(folder: Path) -> Store:
    pixels = folder / IMAGES if (folder / IMAGES).exists() else folder.parent / PRIVATE_IMAGES
    for path in (folder / DESCRIPTION, folder / ROWS, pixels):
        if not path.is_file():
            raise UserError(f"{path} not found; run `dvc repro preprocess` or `dvc pull`")
    description = read_json(folder / DESCRIPTION)
    require_format(description.pop("format", None), FORMAT, folder / DESCRIPTION)
    owner_names = tuple(description.pop("owners"))
    info = DatasetInfo.from_json(description)
    rows = safetensors.numpy.load_file(folder / ROWS)
    count = len(rows["labels"])
    if pixels.stat().st_size != count * info.channels * info.size**2:
        raise UserError(f"{pixels} does not hold its {count:,} images; run `dvc repro preprocess`")
    images = _map_privately(pixels, (count, info.channels, info.size, info.size))
    return Store(info, images, rows["labels"], rows["owners"], owner_names, rows["image_digests"])
