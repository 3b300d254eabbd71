"""How a method describes a stretch of local training."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from fedloom.federation.state import Weights
from fedloom.models.parts import Part


@dataclass(frozen=True)
class Batch:
    """One step of the clients that still have data. Tensors are [clients, samples, ...]."""

    logits: Tensor
    features: Tensor
    labels: Tensor
    share: Tensor  # of each sample in its client's mean loss; 0 for padding
    weights: Weights  # [clients, ...], differentiable where they are trained

    def of_clients(self, rows: Tensor) -> Tensor:
        """Narrows a tensor with a row for each client of the stack to those in this step."""
        return rows[: len(self.labels)]

    def of_labels(self, table: Tensor) -> Tensor:
        """Each sample's entry in a table [clients of the stack, classes, ...]."""
        return table[torch.arange(len(self.labels), device=table.device)[:, None], self.labels]


def cross_entropy(batch: Batch) -> Tensor:
    return functional.cross_entropy(batch.logits.mT, batch.labels, reduction="none")


def feature_distance(batch: Batch, targets: Tensor) -> Tensor:
    """Mean squared difference between each sample's features and its class's target."""
    return (batch.features - batch.of_labels(targets)).square().mean(-1)


# (parameters [clients, count], which of the step's batches) -> the loss's gradient there
Gradient = Callable[[Tensor, int], Tensor]


def plain_gradient(parameters: Tensor, gradient: Gradient) -> Tensor:
    return gradient(parameters, 0)


@dataclass(frozen=True)
class Phase:
    """SGD on `part`, while the rest of the model is fixed and runs in evaluation mode."""

    part: Part
    epochs: int
    lr: float
    batch_size: int
    steps: int | None = None  # in place of epochs
    scheduled: bool = True  # whether train.lr_schedule applies; it never does outside training
    momentum: float = 0.0
    weight_decay: float = 0.0
    clip_norm: float | None = None
    augment: bool = False
    loss: Callable[[Batch], Tensor] = cross_entropy  # [clients, samples]
    pull: float = 0.0  # adds pull / 2 times the squared distance from `anchor` to the loss
    anchor: Weights = field(default_factory=dict)  # one for all, or a row for each client
    direction: Callable[[Tensor, Gradient], Tensor] = plain_gradient
    batches_per_step: int = 1  # how many `direction` reads; needs `steps`
    record_features: bool = False
    probe: bool = False  # only measures: evaluation mode, samples in their stored order
