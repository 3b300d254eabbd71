"""A method's view of the clients that it trains."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fedloom.federation.descent import Descent
from fedloom.federation.features import Features
from fedloom.federation.inference import sweep
from fedloom.federation.network import Network
from fedloom.federation.phase import Phase
from fedloom.federation.runtime import Runtime
from fedloom.federation.state import Weights


@dataclass
class Clients:
    """Some clients, handled together. Every tensor in `weights` has a row for each.

    Assign new tensors to `weights`; do not change one in place, since it may be the server's.
    """

    ids: Tensor
    weights: Weights
    received: Weights  # the server's tensors, without a client dimension
    round: int
    samples: list[np.ndarray]  # each client's training rows in the store, longest first
    network: Network
    runtime: Runtime
    purpose: str = "training"  # keeps the random draws of evaluation apart from those of training

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(own) for own in self.samples])

    @property
    def device(self) -> torch.device:
        return self.runtime.images.device

    def select(self, part: Iterable[str]) -> Weights:
        return {name: self.weights[name] for name in part if name in self.weights}

    def receive(self, part: Iterable[str]) -> None:
        """Overwrites the clients' own copies of `part` with the server's."""
        self.weights |= {name: self.received[name].expand_as(self.weights[name]) for name in part}

    def train(self, phase: Phase) -> Features | None:
        """Returns the features met on the way, if the phase records them and takes any step."""
        descent = Descent(self, phase)
        self.weights |= descent.run()
        return descent.recorded()

    def features(self) -> Features:
        """Of every training sample, in evaluation mode."""
        (values,) = sweep(self.runtime, self.network, self.weights, self.samples, [self.network.features])
        labels = torch.from_numpy(self.runtime.images.labels[np.concatenate(self.samples)]).to(self.device)
        return Features(values, labels, self.members(), torch.zeros_like(labels), len(self))

    def members(self) -> Tensor:
        """For each training sample, the position of its client."""
        return torch.from_numpy(np.repeat(np.arange(len(self)), self.sizes)).to(self.device)
