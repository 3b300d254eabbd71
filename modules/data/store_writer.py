"""A store under construction. It only appends, so it can continue from its last checkpoint."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from fedloom.data.samples import Sample
from fedloom.data.store import IMAGES, NO_OWNER, DatasetInfo, describe_store
from fedloom.files import read_json, write_json

_ROW = np.dtype([("digest", "<u8"), ("label", "<i8"), ("owner", "<i8")])


class Position(NamedTuple):
    """The next sample to read: `offset` samples into the source's part number `part`."""

    part: int = 0
    offset: int = 0


class StoreWriter(ExitStack):
    def __init__(self, folder: Path, info: DatasetInfo) -> None:
        super().__init__()
        self._info = info
        self._store, self._rows_path = folder / "store", folder / "rows.bin"
        self._checkpoint = folder / "checkpoint.json"
        self.count, self.position = 0, Position()
        self._owner_codes: dict[str, int] = {}

    def __enter__(self) -> Self:
        # Without the pixels, a checkpoint is left from a run that died just after handing them over.
        if self._checkpoint.is_file() and (self._store / IMAGES).is_file():
            saved = read_json(self._checkpoint)
            self.count, self.position = saved["count"], Position(*saved["position"])
            self._owner_codes = saved["owner_codes"]
        else:
            self._checkpoint.unlink(missing_ok=True)
        self._store.mkdir(parents=True, exist_ok=True)
        self._images = self._continued(self._store / IMAGES, self._info.channels * self._info.size**2)
        self._rows = self._continued(self._rows_path, _ROW.itemsize)
        return self

    def _continued(self, path: Path, bytes_per_image: int) -> BinaryIO:
        file = self.enter_context(path.open("ab"))
        file.truncate(self.count * bytes_per_image)
        return file

    def _owner_code(self, owner: str | None) -> int:
        return NO_OWNER if owner is None else self._owner_codes.setdefault(owner, len(self._owner_codes))

    def append(self, samples: list[Sample], images: np.ndarray, digests: np.ndarray, after: Position) -> None:
        rows = np.empty(len(samples), _ROW)
        rows["digest"] = digests
        rows["label"] = [sample.label for sample in samples]
        rows["owner"] = [self._owner_code(sample.owner) for sample in samples]
        self._images.write(images.data)
        self._rows.write(rows.tobytes())
        self.count, self.position = self.count + len(samples), after

    def checkpoint(self) -> None:
        for file in (self._images, self._rows):
            file.flush()
            os.fsync(file.fileno())
        draft = self._checkpoint.with_suffix(".draft")
        write_json(draft, {"count": self.count, "position": self.position, "owner_codes": self._owner_codes})
        draft.replace(self._checkpoint)

    def finish(self, target: Path) -> None:
        self.close()
        rows = np.fromfile(self._rows_path, _ROW)
        # Owners were numbered as they appeared; numbering them by name removes the source's order.
        names = sorted(self._owner_codes)
        owners = (
            np.argsort([self._owner_codes[name] for name in names])[rows["owner"]] if names else rows["owner"]
        )
        describe_store(self._store, self._info, rows["digest"], rows["label"], owners, names)
        if target.exists():
            shutil.rmtree(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self._store, target)
