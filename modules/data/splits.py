"""Which store rows each client trains, validates and tests on, and the file that keeps this."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from fedloom.errors import UserError
from fedloom.files import require_format

FORMAT = 1
_SPLITS = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Partition:
    """An int64 array of store rows for each client. The last `unseen` clients never train."""

    train: list[np.ndarray]
    validation: list[np.ndarray]
    test: list[np.ndarray]
    unseen: int


def save_partition(partition: Partition, path: Path) -> None:
    tensors = {"format": np.array([FORMAT], np.int64), "unseen": np.array([partition.unseen], np.int64)}
    for split in _SPLITS:
        clients = getattr(partition, split)
        tensors[split] = np.concatenate(clients).astype(np.int64)
        tensors[f"{split}_sizes"] = np.array([len(rows) for rows in clients], np.int64)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(safetensors.numpy.save(tensors))


def load_partition(path: Path) -> Partition:
    if not path.is_file():
        raise UserError(f"{path} not found; run `dvc repro` or `dvc pull`")
    tensors = safetensors.numpy.load_file(path)
    require_format(tensors["format"].item(), FORMAT, path)
    train, validation, test = (
        np.split(tensors[split], np.cumsum(tensors[f"{split}_sizes"])[:-1]) for split in _SPLITS
    )
    return Partition(train, validation, test, tensors["unseen"].item())
