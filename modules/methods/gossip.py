"""No server: every client trains in every round, then all mix their shared part with their neighbours'."""

import numpy as np
import torch
from torch import Tensor

from fedloom.federation.clients import Clients
from fedloom.federation.messages import Round, Traffic, Upload
from fedloom.federation.state import Rows, State, Weights, size_in_bytes
from fedloom.federation.topology import adjacency, metropolis_weights
from fedloom.methods.base import Method, Setup

SPARSE_BELOW = 0.05  # share of non-zero weights under which the sparse product is faster


class Gossip(Method):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connect(1)

    def _connect(self, round_number: int) -> None:
        linked = adjacency(self.settings, self.members, self.setup.seed, round_number)
        self.degrees = linked.sum(1)
        mixing = torch.from_numpy(metropolis_weights(linked).astype(np.float32))
        self.mixing = mixing.to_sparse() if linked.mean() < SPARSE_BELOW else mixing

    def initial_state(self) -> State:
        return self.state_with(on_server=(), on_clients=self.whole)

    def sample(self, round_number: int) -> Tensor:
        return torch.arange(self.members)

    def upload(self, clients: Clients) -> Upload:
        return Upload()

    def exchange(self, state: State, finished: Round) -> None:
        if self.settings.topology == "random":
            self._connect(finished.number)
        for name in self.shared:
            rows = state.personal[name][: self.members].view(self.members, -1)
            rows.copy_(self.mixing @ rows)

    def traffic(self, state: State, finished: Round) -> Traffic:
        message = size_in_bytes(self.initial[name] for name in self.shared)
        return Traffic(int(self.degrees.sum()) * message, busiest_node=2 * int(self.degrees.max()) * message)

    def mean_shared(self, state: State) -> Weights:
        return {name: state.personal[name][: self.members].mean(0) for name in self.shared}

    def measure(self, state: State) -> dict[str, float]:
        parameters = [name for name, _ in self.models[0].named_parameters() if name in self.shared]
        return {"consensus_distance": consensus_distance(state, parameters, self.members)}

    def admit(self, state: State, newcomers: Tensor) -> State:
        rows = {
            name: mean.expand(len(newcomers), *mean.shape) for name, mean in self.mean_shared(state).items()
        }
        return state.overlaid(newcomers, [Rows(newcomers, rows)])


def consensus_distance(state: State, names: list[str], members: int) -> float:
    rows = (state.personal[name][:members] for name in names)
    return sum(float((own - own.mean(0)).square_().sum()) for own in rows) / members
