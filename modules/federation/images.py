"""Turns stored images into the input of a stack of models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

if TYPE_CHECKING:
    from fedloom.data.store import DatasetInfo

RESIDENT_SHARE = 0.4  # of a GPU's free memory; the rest is for weights and activations


class Images:
    def __init__(self, pixels: np.ndarray, labels: np.ndarray, info: DatasetInfo) -> None:
        self.pixels = torch.from_numpy(pixels)
        self.labels = labels
        self.info = info
        self.device = torch.device("cpu")
        self.margin = info.size // 8
        self._affine: dict[int, tuple[Tensor, Tensor]] = {}

    def move_to(self, device: torch.device) -> None:
        self.device = device
        self._affine.clear()
        if (
            device.type == "cuda"
            and self.pixels.numel() < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
        ):
            self.pixels = self.pixels.to(device)

    def draw_augmentations(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """[count, 3]: the crop's top and left, and whether to flip."""
        return generator.integers([2 * self.margin + 1, 2 * self.margin + 1, 2], size=(count, 3))

    def stacked(
        self, rows: Tensor, augmentations: Tensor | None = None, samples_last: bool = False
    ) -> Tensor:
        """Store rows [clients, samples] as normalised images [samples, clients x channels, side, side]."""
        if samples_last:
            return self._samples_last(rows, augmentations)
        width, count = rows.shape
        side = self.info.size
        pixels = self.pixels.index_select(0, rows.T.flatten()).to(self.device, non_blocking=True)
        if augmentations is not None:
            pixels = self._augmented(pixels, augmentations.transpose(0, 1).flatten(0, 1))
        # Transposed while still bytes; then normalised a whole line at a time, which vectorises.
        lines = pixels.view(count, -1, side, side).permute(0, 2, 3, 1).reshape(count * side, -1).float()
        scale, shift = self._line_affine(width)
        return torch.addcmul(shift, lines, scale, out=lines).view(count, side, side, -1).permute(0, 3, 1, 2)

    def _samples_last(self, rows: Tensor, augmentations: Tensor | None) -> Tensor:
        from fedloom.federation.compiled.gather import gather  # a GPU machine needs no Numba

        (width, count), side = rows.shape, self.info.size
        maps = np.empty((width, self.info.channels, side, side, count), np.float32)
        draws = np.empty((0, 0, 3), np.int64) if augmentations is None else augmentations.numpy()
        scale, shift = self._line_affine(1)
        gather(self.pixels.numpy(), rows.numpy(), draws, self.margin, scale.numpy(), shift.numpy(), maps)
        return torch.from_numpy(maps.reshape(-1, side, side, count).transpose(3, 0, 1, 2))

    def _line_affine(self, width: int) -> tuple[Tensor, Tensor]:
        if width not in self._affine:
            mean, std = torch.tensor([self.info.mean, self.info.std], device=self.device)
            repeats = width * self.info.size
            self._affine[width] = (1 / (255 * std)).repeat(repeats), (-mean / std).repeat(repeats)
        return self._affine[width]

    def _augmented(self, pixels: Tensor, draws: Tensor) -> Tensor:
        side = self.info.size
        top, left, flip = draws.unbind(1)
        padded = functional.pad(pixels, [self.margin] * 4)
        windows = torch.stack([padded, padded.flip(-1)]).unfold(3, side, 1).unfold(4, side, 1)
        return windows[flip, torch.arange(len(pixels), device=self.device), :, top, left].contiguous()
