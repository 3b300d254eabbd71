"""Saves a run's progress by elapsed time, and restores it."""

import json
import time
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from fedloom.errors import UserError
from fedloom.federation.module import FederatedModule, Progress
from fedloom.federation.state import State
from fedloom.federation.tensor_files import read_tensors, write_tensors
from fedloom.resume_state import mark_finished, mark_unfinished, remove_finished

LARGEST_SHARE_OF_TIME = 0.04


def save_progress(progress: Progress, path: Path) -> None:
    tensors = {
        "history": torch.frombuffer(bytearray(json.dumps(progress.history).encode()), dtype=torch.uint8)
    }
    for group, states in (("states", progress.states), ("best", progress.best)):
        for name, state in states.items():
            tensors |= {f"{group}/{name}/{key}": tensor for key, tensor in state.flat().items()}
    write_tensors(path, tensors)


def load_progress(path: Path) -> Progress:
    try:
        tensors = read_tensors(path)
    except UserError as error:
        raise UserError(f"{error}. Delete it to train this run from the start") from error
    history = json.loads(tensors.pop("history").numpy().tobytes())
    groups: dict[str, dict[str, dict[str, torch.Tensor]]] = {"states": {}, "best": {}}
    for key, tensor in tensors.items():
        group, name, rest = key.split("/", 2)
        # A copy: the file's mapping is aligned differently, which can change the last bits of a product.
        groups[group].setdefault(name, {})[rest] = tensor.clone()
    states, best = (
        {name: State.from_flat(flat) for name, flat in group.items()} for group in groups.values()
    )
    return Progress(history, states, best)


class TimedCheckpoint(Checkpoint):
    """Lightning's own file is a pickle, built in memory and then moved from another disk, so not atomic.

    `folder` is named by the hash of the run's inputs, code included, so the file needs no format version.
    """

    def __init__(self, folder: Path, seconds: float) -> None:
        self.path = folder / "progress.safetensors"
        self.lock = FileLock(folder / "lock")
        self.seconds = seconds

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        assert isinstance(pl_module, FederatedModule)
        if trainer.is_global_zero:
            try:
                self.lock.acquire(blocking=False)
            except Timeout:
                print("Waiting for another process that is training this very run", flush=True)
                self.lock.acquire()
            mark_unfinished(self.path.parent)
            remove_finished()
            if self.path.exists():
                pl_module.resumed = load_progress(self.path)
                print(f"Resuming after round {len(pl_module.resumed.history)}", flush=True)
        self.due = time.monotonic() + self.seconds

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        assert isinstance(pl_module, FederatedModule)
        started = time.monotonic()
        if trainer.is_global_zero and started >= self.due:
            save_progress(pl_module.progress(), self.path)
            cost = time.monotonic() - started
            self.due = started + (max(self.seconds, cost / LARGEST_SHARE_OF_TIME) if self.seconds else 0)

    def finish(self) -> None:
        mark_finished(self.path.parent)
        self.lock.release()
