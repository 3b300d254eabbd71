"""FedPAC (Xu, Tong and Huang, ICLR 2023): features are aligned to class centroids, and heads are blended.

Follows the authors' code, but keeps a centroid that no participant holds.
"""

import numpy as np
import torch
from torch import Tensor

from fedloom.federation.clients import Clients
from fedloom.federation.features import Features
from fedloom.federation.messages import Round, Traffic, Upload
from fedloom.federation.state import Rows, State, size_in_bytes
from fedloom.methods.base import Method
from fedloom.methods.prototypes import aligned_loss, no_prototypes, update_prototypes
from fedloom.methods.simplex import minimize_on_simplex
from fedloom.models.parts import Part

SMALLEST_SHARE = 1e-3


def feature_moments(features: Features, classes: int) -> tuple[Tensor, Tensor]:
    """H [clients, classes, features], the class means scaled by their priors, and the variance term V."""
    means, counts = features.class_means(classes)
    sizes = counts.sum(1).double()
    scaled = means.double() * (counts / sizes[:, None])[..., None]
    squares = torch.zeros_like(sizes).index_add_(
        0, features.members, features.values.double().square().sum(1)
    )
    return scaled, ((squares / sizes - scaled.square().sum((1, 2))) / sizes).clamp(min=0)


def head_shares(moments: Tensor, variances: Tensor) -> tuple[Tensor, int]:
    """Row i blends the heads for client i. Also counts those that keep their own, unsolved."""
    centred = moments.flatten(1).double() - moments.flatten(1).double().mean(0)
    products = (centred @ centred.T).numpy()
    shares, fallbacks = np.eye(len(moments)), 0
    for own in range(len(moments)):
        bias = products[own, own] - products[own][:, None] - products[own] + products
        try:
            if variances[own] <= 0:
                raise np.linalg.LinAlgError
            solution = minimize_on_simplex(np.diag(variances.numpy()) + bias)
        except (np.linalg.LinAlgError, RuntimeError):
            solution = np.zeros(len(moments))
        solution[~(solution > SMALLEST_SHARE)] = 0
        if solution.any():
            shares[own] = solution / solution.sum()
        else:
            fallbacks += 1
    return torch.from_numpy(shares).float(), fallbacks


class FedPAC(Method):
    def personal_part(self) -> Part:
        return self.part("head")

    def initial_state(self) -> State:
        state = super().initial_state()
        state.shared |= no_prototypes(self.models[0])
        return state

    def local_update(self, clients: Clients) -> Upload:
        before = clients.features()
        moments, variances = feature_moments(before, self.classes)
        known = clients.received["has_prototype"]
        targets = torch.where(
            known[:, None], clients.weights["prototypes"], before.class_means(self.classes)[0]
        )
        loss = aligned_loss(self.settings.alignment, targets, known.any().expand_as(known))
        clients.train(self.personal_phase())
        clients.train(self.phase(self.shared, loss=loss))
        centroids, counts = clients.features().class_means(self.classes)
        listed = {
            "centroids": centroids,
            "counts": counts,
            "moments": moments.float(),
            "variances": variances,
        }
        return Upload(
            clients.select(self.shared), self.sizes[clients.ids], listed | clients.select(self.personal)
        )

    def exchange(self, state: State, finished: Round) -> None:
        super().exchange(state, finished)
        sent = finished.listed
        update_prototypes(state, sent["centroids"], sent["counts"])
        if self.settings.combine_heads:
            shares, finished.log["fallbacks"] = head_shares(sent["moments"], sent["variances"])
            heads = {name: torch.tensordot(shares, sent[name], 1) for name in self.personal}
            state.write(Rows(finished.clients, heads))

    def traffic(self, state: State, finished: Round) -> Traffic:
        total = super().traffic(state, finished).total + size_in_bytes(
            finished.listed[n] for n in self.personal
        )
        return Traffic(total, busiest_node=total)
