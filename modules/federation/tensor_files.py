"""Tensors on disk, in a format that runs no code when it is read."""

import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from fedloom.errors import UserError
from fedloom.federation.state import Weights


def write_tensors(path: Path, tensors: Weights) -> None:
    """Atomic: the path holds the old file or the whole new one, also after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    storages: set[int] = set()
    distinct = {}
    for name, tensor in tensors.items():  # safetensors refuses two names for the same memory
        address = tensor.untyped_storage().data_ptr()
        distinct[name] = tensor.contiguous().clone() if address in storages else tensor.contiguous()
        storages.add(address)
    try:
        save_file(distinct, partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (SafetensorError, OSError) as error:
        partial.unlink(missing_ok=True)
        raise UserError(f"cannot write {path}: {error}. Make room, and `dvc repro` will go on") from error


def read_tensors(path: Path) -> Weights:
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
