"""FedProto (Tan et al., AAAI 2022): clients keep their models and share each class's mean feature.

The server's mean is unweighted, as in the authors' code. A client predicts the nearest prototype; one
that never trained uses its head.
"""

import torch
from torch import Tensor, nn

from fedloom.federation.clients import Clients
from fedloom.federation.messages import Round, Traffic, Upload
from fedloom.federation.state import State, Weights, size_in_bytes
from fedloom.methods.base import Method
from fedloom.methods.linear_head import head_tensors
from fedloom.methods.prototypes import aligned_loss, no_prototypes, update_prototypes
from fedloom.models.parts import Part, head_name

NO_PROTOTYPE = -1e4  # a logit that never wins, yet keeps the loss finite


class NegativeSquaredDistance(nn.Module):
    """-|z - t|^2 from the linear layer 2 t.z - |t|^2, which alone gives the same softmax."""

    def __init__(self, linear: nn.Module) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features) - features.square().sum(-1, keepdim=True)


class FedProto(Method):
    personalizes_only_head = True

    def personal_part(self) -> Part:
        return self.whole

    def initial_state(self) -> State:
        state = super().initial_state()
        state.shared |= no_prototypes(self.models[0])
        state.personal["has_trained"] = torch.zeros(len(self.sizes), dtype=torch.bool)
        return state

    def local_update(self, clients: Clients) -> Upload:
        loss = aligned_loss(
            self.settings.alignment, clients.weights["prototypes"], clients.received["has_prototype"]
        )
        seen = clients.train(self.phase(self.whole, loss=loss, record_features=True)) or clients.features()
        if self.train.steps is None:  # a count of steps may end a few samples into an epoch
            seen = seen.where(seen.epochs == seen.epochs.max())
        means, counts = seen.class_means(self.classes)
        clients.weights["has_trained"] = torch.ones_like(clients.weights["has_trained"])
        return Upload(listed={"means": means, "held": counts > 0})

    def exchange(self, state: State, finished: Round) -> None:
        update_prototypes(state, finished.listed["means"], finished.listed["held"].float())

    def traffic(self, state: State, finished: Round) -> Traffic:
        vectors = finished.listed["held"].sum() + len(finished.clients) * state.shared["has_prototype"].sum()
        total = int(vectors) * size_in_bytes([state.shared["prototypes"][0]])
        return Traffic(total, busiest_node=total)

    def personalize(self, clients: Clients) -> Weights:
        weight, bias = head_tensors(self.models[0], "fedproto")
        prototypes, trained = clients.received["prototypes"], clients.weights["has_trained"]
        offsets = torch.where(clients.received["has_prototype"], -prototypes.square().sum(1), NO_PROTOTYPE)
        return {
            weight: torch.where(trained[:, None, None], 2 * prototypes, clients.weights[weight]),
            bias: torch.where(trained[:, None], offsets, clients.weights[bias]),
        }

    @classmethod
    def finish_model(cls, model: nn.Module, weights: Weights) -> nn.Module:
        if weights.get("has_trained", False):
            head = head_name(model)
            model.set_submodule(head, NegativeSquaredDistance(model.get_submodule(head)))
        return model

    def other_models(self, state: State) -> dict[str, State]:
        return {"with_head": state}
