"""Per-FedAvg (Fallah, Mokhtari and Ozdaglar, NeurIPS 2020): FedAvg on the loss after one adaptation step."""

from torch import Tensor

from fedloom.federation.clients import Clients
from fedloom.federation.phase import Gradient, Phase
from fedloom.federation.state import Weights
from fedloom.methods.base import Method


class PerFedAvg(Method):
    def meta_gradient(self, parameters: Tensor, gradient: Gradient) -> Tensor:
        alpha, delta = self.settings.inner_lr, self.settings.delta
        outer = gradient(parameters - alpha * gradient(parameters, 0), 1)
        if self.settings.variant == "first_order":
            return outer
        curvature = (gradient(parameters + delta * outer, 2) - gradient(parameters - delta * outer, 2)) / (
            2 * delta
        )
        return outer - alpha * curvature

    def phases(self, clients: Clients) -> list[Phase]:
        # Three batches a step in both variants, so that they read the same first two.
        steps = self.settings.local_steps
        return [self.phase(self.whole, steps=steps, direction=self.meta_gradient, batches_per_step=3)]

    def personalize(self, clients: Clients) -> Weights:
        lr = self.train.lr if self.settings.finetune_lr is None else self.settings.finetune_lr
        clients.train(self.phase(self.whole, epochs=self.settings.finetune_epochs, lr=lr))
        return clients.select(self.whole)
