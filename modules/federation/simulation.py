"""One federation: a method, its clients' data and its state."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fedloom.errors import UserError
from fedloom.federation.clients import Clients
from fedloom.federation.executor import Executor
from fedloom.federation.messages import Inbox, detached_rows
from fedloom.federation.state import Rows, State, Weights

if TYPE_CHECKING:
    from fedloom.methods.base import Method


@dataclass
class Federation:
    method: Method
    train: Sequence[np.ndarray]  # each client's rows in the store
    state: State

    @property
    def members(self) -> Tensor:
        return torch.arange(self.method.members)

    @property
    def unseen(self) -> Tensor:
        return torch.arange(self.method.members, len(self.train))

    def run_round(self, executor: Executor, number: int) -> dict[str, float]:
        """Returns the round's columns for the history."""

        def work(stacks: list[Tensor]) -> tuple[Inbox, list[Rows]]:
            inbox, kept = Inbox(), []
            for ids in stacks:
                clients = self._clients(executor, self.state, ids, number, "training")
                before = dict(clients.weights)
                upload = self.method.local_update(clients)
                changed = [rows for name, rows in clients.weights.items() if rows is not before.get(name)]
                checked = set(map(id, changed))
                sent = [
                    rows for rows in (upload.averaged | upload.listed).values() if id(rows) not in checked
                ]
                _require_finite(clients, [*changed, *sent, upload.weight])
                inbox.add(ids, upload)
                kept.append(detached_rows(ids, clients.select(self.state.personal)))
            return inbox, kept

        sampled = self.method.sample(number)
        if not len(sampled):
            return {"bytes_sent": 0, "busiest_node_bytes": 0}
        inbox = Inbox()
        for part, kept in executor.map(sampled, self._sizes(sampled), work):
            inbox.merge(part)
            while kept:
                self.state.write(kept.pop())
        finished = inbox.as_round(number)
        traffic = self.method.traffic(self.state, finished)
        self.method.exchange(self.state, finished)
        logged = {name: float(value) for name, value in finished.log.items()}
        return {"bytes_sent": int(traffic.total), "busiest_node_bytes": int(traffic.busiest_node), **logged}

    def client_models(self, executor: Executor, number: int) -> State:
        """The models that the members would use after this round. The state is left as it is."""
        if not self.method.personalizes:
            return self.state
        return self._adapted(executor, self.state, self.members, number, self.method.personalize)

    def newcomer_models(self, executor: Executor, number: int) -> tuple[State, State]:
        """The unseen clients' models on arrival, and after one local update that they keep to themselves."""

        def adapt(clients: Clients) -> Weights:
            self.method.local_update(clients)
            return clients.weights | self.method.personalize(clients)

        arrived = self.method.admit(self.state, self.unseen).restricted(self.unseen)
        return arrived, self._adapted(executor, arrived, self.unseen, number, adapt)

    def _adapted(
        self, executor: Executor, state: State, ids: Tensor, number: int, adapt: Callable[[Clients], Weights]
    ) -> State:
        def one(stack: Tensor) -> Rows:
            clients = self._clients(executor, state, stack, number, "personalization")
            weights = adapt(clients)
            _require_finite(clients, weights.values())
            return detached_rows(stack, weights)

        lanes = executor.map(ids, self._sizes(ids), lambda stacks: [one(stack) for stack in stacks])
        return state.overlaid(ids, [rows for lane in lanes for rows in lane])

    def _sizes(self, ids: Tensor) -> list[int]:
        return [len(self.train[client]) for client in ids.tolist()]

    def _clients(self, executor: Executor, state: State, ids: Tensor, number: int, purpose: str) -> Clients:
        device = executor.runtime.images.device
        state = State(
            {name: tensor.to(device) for name, tensor in state.shared.items()}, state.personal, state.owners
        )
        weights = {name: rows.to(device) for name, rows in state.weights_of(ids).items()}
        samples = [self.train[client] for client in ids.tolist()]
        network = executor.networks[executor.kinds[int(ids[0])]]
        return Clients(ids, weights, state.shared, number, samples, network, executor.runtime, purpose)


def _require_finite(clients: Clients, tensors: Iterable[Tensor | None]) -> None:
    """Checked before anything is sent, since one mean or mix would spread it to every client."""
    totals = [
        rows.reshape(len(clients), -1).sum(1).to(clients.device) for rows in tensors if rows is not None
    ]
    if totals and len(broken := clients.ids[~torch.stack(totals).isfinite().all(0).cpu()]):
        raise UserError(
            f"{clients.purpose} diverged in round {clients.round}: client {int(min(broken))} has non-finite "
            "weights. Lower train.lr, set train.clip_norm, or use model.norm"
        )
