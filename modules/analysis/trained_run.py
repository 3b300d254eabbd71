"""A finished training with its data: what evaluation, bounds and maps start from."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from fedloom import layout
from fedloom.data.splits import load_partition
from fedloom.data.store import open_store
from fedloom.federation.allocator import keep_freed_memory
from fedloom.federation.saved import ClientModel, SavedModels
from fedloom.federation.state import State
from fedloom.files import read_json
from fedloom.layout import RunFiles

PIXELS_AT_ONCE = 256 * 32 * 32


class TrainedRun:
    def __init__(self, files: RunFiles) -> None:
        keep_freed_memory()
        self.record = read_json(files.record)
        self.models = SavedModels(files.models)
        self.settings = self.models.settings
        self.store = open_store(layout.STORE)
        self.partition = load_partition(files.partition)
        on_gpu = self.settings.compute.accelerator != "cpu" and torch.cuda.is_available()
        self.device = torch.device("cuda" if on_gpu else "cpu")

    def model(self, client: int, state: State | None = None) -> ClientModel:
        return self.models.model(client, state).to(self.device)

    def images(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self.store.images[rows]).to(self.device) / 255

    def labels(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self.store.labels[rows]).to(self.device)

    def batches(self, rows: np.ndarray) -> Iterator[tuple[Tensor, Tensor]]:
        count = max(1, PIXELS_AT_ONCE // self.store.info.size**2)
        for first in range(0, len(rows), count):
            yield self.images(rows[first : first + count]), self.labels(rows[first : first + count])
