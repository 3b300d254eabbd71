from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Features:
    """The head's inputs for samples of a stack of clients, a row each."""

    values: Tensor
    labels: Tensor
    members: Tensor  # position of the sample's client in the stack
    epochs: Tensor
    width: int

    def where(self, chosen: Tensor) -> Features:
        return Features(
            self.values[chosen], self.labels[chosen], self.members[chosen], self.epochs[chosen], self.width
        )

    def of_member(self, member: int) -> Features:
        return self.where(self.members == member)

    def class_means(self, classes: int) -> tuple[Tensor, Tensor]:
        """Means [clients, classes, features], zero for an absent class, and counts [clients, classes]."""
        cells = self.members * classes + self.labels
        counts = self.values.new_zeros(self.width * classes).index_add_(
            0, cells, torch.ones_like(self.values[:, 0])
        )
        sums = self.values.new_zeros(len(counts), self.values.shape[1]).index_add_(0, cells, self.values)
        means = sums / counts.clamp(min=1)[:, None]
        return means.view(self.width, classes, -1), counts.view(self.width, classes)
