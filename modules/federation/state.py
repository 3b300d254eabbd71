"""Everything that a federation carries from one round to the next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Rows:
    """Tensors with a row for each of some clients."""

    clients: Tensor
    weights: Weights


@dataclass
class State:
    """Shared tensors once, personal tensors as a row per client, all on the CPU.

    Where both have a name, a client's model takes the personal one. Row i is client i's, except in a
    tensor that only some clients hold: `owners` lists those, in ascending order.
    """

    shared: Weights
    personal: Weights
    owners: dict[str, Tensor] = field(default_factory=dict)

    def holders(self, name: str) -> Tensor:
        return self.owners[name] if name in self.owners else torch.arange(len(self.personal[name]))

    def _positions(self, name: str, clients: Tensor) -> Tensor:
        return torch.searchsorted(self.owners[name], clients) if name in self.owners else clients

    def rows(self, name: str, clients: Tensor) -> Tensor:
        if name in self.personal:
            return self.personal[name].index_select(0, self._positions(name, clients))
        return self.shared[name].expand(len(clients), *self.shared[name].shape)

    def held_by(self, client: int) -> list[str]:
        return [name for name in self.personal if name not in self.owners or client in self.owners[name]]

    def weights_of(self, clients: Tensor) -> Weights:
        """The stacked weights of clients that have one architecture."""
        return {name: self.rows(name, clients) for name in [*self.shared, *self.held_by(int(clients[0]))]}

    def write(self, rows: Rows) -> None:
        for name, values in rows.weights.items():
            self.personal[name].index_copy_(0, self._positions(name, rows.clients), values)

    def overlaid(self, clients: Tensor, updates: Sequence[Rows]) -> State:
        """The models of `clients` with some tensors replaced. This state is left as it is."""
        result = State(dict(self.shared), dict(self.personal), dict(self.owners))
        for name in dict.fromkeys(name for update in updates for name in update.weights):
            holders = clients[torch.isin(clients, self.holders(name))] if name in self.personal else clients
            result.owners[name] = holders
            result.personal[name] = self.rows(name, holders).contiguous().clone()
        for update in updates:
            result.write(update)
        return result

    def restricted(self, clients: Tensor) -> State:
        owners = {name: clients[torch.isin(clients, self.holders(name))] for name in self.personal}
        return State(self.shared, {name: self.rows(name, owners[name]) for name in owners}, owners)

    def flat(self) -> Weights:
        """One dictionary, for a file."""
        sections = {"shared": self.shared, "personal": self.personal, "owners": self.owners}
        return {
            f"{section}/{name}": tensor for section in sections for name, tensor in sections[section].items()
        }

    @classmethod
    def from_flat(cls, tensors: Weights) -> State:
        sections: dict[str, Weights] = {"shared": {}, "personal": {}, "owners": {}}
        for key, tensor in tensors.items():
            section, _, name = key.partition("/")
            sections[section][name] = tensor
        return cls(**sections)

    def copy(self) -> State:
        return State.from_flat({key: tensor.clone() for key, tensor in self.flat().items()})


def size_in_bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)
