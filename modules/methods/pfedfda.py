"""pFedFDA (Mclaughlin and Su, NeurIPS 2024): the head is computed from feature statistics, never trained.

Follows the authors' code where it departs from the paper (a full identity added to local covariances,
two betas, features of all epochs); settings give the other readings. No round is special.
"""

import torch
from torch import Tensor

from fedloom.federation.clients import Clients
from fedloom.federation.features import Features
from fedloom.federation.messages import Upload
from fedloom.federation.state import State, Weights
from fedloom.methods.base import Method
from fedloom.methods.gaussian import EPSILON, Gaussians, estimate, fit_beta
from fedloom.methods.linear_head import head_tensors
from fedloom.models.parts import Part
from fedloom.randomness import stream


class PFedFDA(Method):
    personalizes_only_head = True

    def personal_part(self) -> Part:
        return head_tensors(self.models[0], "pfedfda")

    def initial_state(self) -> State:
        state = super().initial_state()
        classes, features = self.initial[self.personal[0]].shape
        means = stream(self.setup.seed, "class means").random((classes, features), dtype="float32")
        state.shared |= {"means": torch.from_numpy(means), "covariance": torch.eye(features)}
        state.personal["beta"] = torch.full((len(self.sizes), 2), 0.5)
        return state

    def prior(self, client: Tensor) -> Tensor:
        frequencies = self.setup.label_counts[client].double() / self.sizes[client]
        return (frequencies + EPSILON) / (1 + self.classes * EPSILON)

    def heads(self, clients: Clients, statistics: list[Gaussians]) -> Weights:
        heads = [own.head(self.prior(client)) for own, client in zip(statistics, clients.ids, strict=True)]
        return {name: stacked(clients, [head[k] for head in heads]) for k, name in enumerate(self.personal)}

    def blend(self, clients: Clients, features: Features, rare_below: int = 0) -> list[Gaussians]:
        """Each client's blend of its own statistics with the server's. Also updates its beta."""
        shared, settings = received(clients), self.settings
        blends, betas = [], []
        for member, client in enumerate(clients.ids):
            own = features.of_member(member)
            rows, labels = own.values.cpu().double(), own.labels.cpu()
            if not rows.isfinite().all():  # reported as divergence once the update is checked
                rows = torch.zeros_like(rows)
            beta: tuple[float, float] | None = (settings.beta, settings.beta)
            if settings.beta is None:
                beta = fit_beta(
                    rows, labels, shared, self.prior(client), settings.ridge, settings.single_beta
                )
            last = clients.weights["beta"][member].tolist()
            betas.append(beta or (last[0], last[1]))
            local = estimate(rows, labels, shared, settings.ridge)
            rare = torch.bincount(labels, minlength=self.classes)[:, None] < rare_below
            local = Gaussians(torch.where(rare, shared.means, local.means), local.covariance)
            blends.append(shared.blended(local, betas[-1]))
        clients.weights["beta"] = torch.tensor(betas, dtype=torch.float32, device=clients.device)
        return blends

    def local_update(self, clients: Clients) -> Upload:
        clients.weights |= self.heads(clients, [received(clients)] * len(clients))
        seen = clients.train(self.phase(self.shared, record_features=not self.settings.clean_pass))
        blends = self.blend(clients, seen or clients.features())
        statistics = {
            "means": stacked(clients, [blend.means for blend in blends]),
            "covariance": stacked(clients, [blend.covariance for blend in blends]),
        }
        return Upload(clients.select(self.shared) | statistics, self.sizes[clients.ids])

    def personalize(self, clients: Clients) -> Weights:
        return self.heads(clients, self.blend(clients, clients.features(), rare_below=3))


def received(clients: Clients) -> Gaussians:
    return Gaussians(clients.received["means"].cpu().double(), clients.received["covariance"].cpu().double())


def stacked(clients: Clients, tensors: list[Tensor]) -> Tensor:
    return torch.stack(tensors).to(clients.device, torch.float32)
