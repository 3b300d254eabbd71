"""FedSimSup ("Personalized Federated Learning under Local Supervision", ICCV 2025).

Reconstructed from the proofs in the supplement. Summed logits, the cosine of label histograms and the
serial head are our reading; equation 47 puts the mixing weight on the wrong term, so we follow 48.
"""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fedloom.federation.clients import Clients
from fedloom.federation.messages import Round, Traffic, Upload
from fedloom.federation.phase import Phase
from fedloom.federation.state import Rows, State, size_in_bytes
from fedloom.methods.base import Method
from fedloom.methods.fading import mixing_fade
from fedloom.models.factory import build_model
from fedloom.models.parts import Part, head_name, is_within
from fedloom.models.supervised import Supervised, serial_head

if TYPE_CHECKING:
    from fedloom.data.store import DatasetInfo
    from fedloom.settings.study import RunSettings


class FedSimSup(Method):
    @classmethod
    def build_models(cls, settings: RunSettings, data: DatasetInfo) -> list[nn.Module]:
        method: Any = settings.method
        serial = method.architecture == "serial"
        (whole,) = super().build_models(settings, data)
        models: list[nn.Module] = []
        for kind, name in enumerate(dict.fromkeys(method.supervisor)):
            inter = copy.deepcopy(whole)
            supervisor = None if name == "none" else build_model(name, settings.model.norm, data)
            if serial and supervisor is not None:
                supervisor = serial_head(inter, supervisor)
                inter.set_submodule(head_name(inter), nn.Identity())
            models.append(Supervised(inter, supervisor, kind, serial))
        return models

    def kind_of(self, client: int) -> int:
        names = self.settings.supervisor
        return list(dict.fromkeys(names)).index(names[client % len(names)])

    def personal_part(self) -> Part:
        return tuple(name for name in self.whole if is_within(name, "supervisor"))

    def initial_state(self) -> State:
        return self.state_with(on_server=(), on_clients=self.whole)

    def phases(self, clients: Clients) -> list[Phase]:
        return [self.personal_phase(), self.phase(self.shared)]

    def upload(self, clients: Clients) -> Upload:
        return Upload()  # the exchange reads the sampled clients' rows in the state, without a copy

    def similarity_shares(self, receivers: Tensor, senders: Tensor) -> Tensor:
        """c_ij / sum_k c_ik. A receiver that has no class in common with any sender gets zeros."""
        if not self.settings.similarity:
            return torch.full((len(receivers), len(senders)), 1 / len(senders))
        first, second = (
            functional.normalize(self.setup.label_counts[ids].float()) for ids in (receivers, senders)
        )
        return functional.normalize(first @ second.T, p=1)

    def mixing_weights(self, round_number: int, sampled: Tensor) -> Tensor:
        """[members, sampled]: how much of each sampled model goes into each absent client's."""
        sizes = self.sizes[: self.members]
        total = sizes[sampled].sum()
        fade = mixing_fade(round_number - 1, self.train.rounds, self.settings.C, self.settings.gamma)
        amount = fade * total / (total + len(sampled) * sizes)
        amount[sampled] = 0
        return amount[:, None] * self.similarity_shares(torch.arange(self.members), sampled)

    def exchange(self, state: State, finished: Round) -> None:
        weights = self.mixing_weights(finished.number, finished.clients)
        kept = 1 - weights.sum(1, keepdim=True)
        for name in self.shared:
            rows = state.personal[name][: self.members].view(self.members, -1)
            sampled = rows[finished.clients]
            rows.mul_(kept).addmm_(weights, sampled)

    def traffic(self, state: State, finished: Round) -> Traffic:
        """Sampled clients send their model up; each absent one that mixes gets one blended model."""
        messages = len(finished.clients) + int(
            self.mixing_weights(finished.number, finished.clients).any(1).sum()
        )
        total = messages * size_in_bytes(self.initial[name] for name in self.shared)
        return Traffic(total, busiest_node=total)

    def admit(self, state: State, newcomers: Tensor) -> State:
        shares = self.similarity_shares(newcomers, torch.arange(self.members))
        shares[~shares.any(1)] = 1 / self.members
        rows = {
            name: torch.tensordot(shares, state.personal[name][: self.members], 1) for name in self.shared
        }
        return state.overlaid(newcomers, [Rows(newcomers, rows)])
