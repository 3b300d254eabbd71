"""What clients send in a round, and what the exchange gets of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from fedloom.federation.state import Rows, Weights, size_in_bytes


@dataclass(frozen=True)
class Upload:
    """Every tensor has a row for each client.

    Of `averaged` the exchange gets only the mean under `weight`. It is summed as clients finish, so a
    round's memory does not grow with their number. Of `listed` it gets every row.
    """

    averaged: Weights = field(default_factory=dict)
    weight: Tensor | None = None  # None: equal
    listed: Weights = field(default_factory=dict)


@dataclass(frozen=True)
class Round:
    number: int  # from 1
    clients: Tensor  # that took part, in ascending order
    mean: Weights
    listed: Weights  # rows follow `clients`
    upload_bytes: int
    log: dict[str, float] = field(default_factory=dict)  # further columns for history.csv


class Traffic(NamedTuple):
    total: int
    busiest_node: int


@dataclass
class Inbox:
    """One worker's uploads."""

    sums: Weights = field(default_factory=dict)
    weight: float = 0.0
    listed: list[Rows] = field(default_factory=list)
    size: int = 0

    def add(self, clients: Tensor, upload: Upload) -> None:
        weight = torch.ones(len(clients)) if upload.weight is None else upload.weight.float()
        sums = {
            name: torch.tensordot(weight.to(rows), rows, 1).cpu() for name, rows in upload.averaged.items()
        }
        size = size_in_bytes([*upload.averaged.values(), *upload.listed.values()])
        self.merge(Inbox(sums, float(weight.double().sum()), [detached_rows(clients, upload.listed)], size))

    def merge(self, other: Inbox) -> None:
        for name, total in other.sums.items():
            self.sums[name] = self.sums[name].add_(total) if name in self.sums else total
        self.weight += other.weight
        self.listed += other.listed
        self.size += other.size

    def as_round(self, number: int) -> Round:
        clients, order = torch.cat([rows.clients for rows in self.listed]).sort()
        listed = {
            name: torch.cat([rows.weights[name] for rows in self.listed])[order]
            for name in self.listed[0].weights
        }
        mean = {name: total.div_(self.weight) for name, total in self.sums.items()}
        return Round(number, clients, mean, listed, self.size)


def detached_rows(clients: Tensor, weights: Weights) -> Rows:
    """Copied, since a view would keep the whole stack's parameters alive."""
    return Rows(clients, {name: rows.detach().to("cpu", copy=True) for name, rows in weights.items()})
