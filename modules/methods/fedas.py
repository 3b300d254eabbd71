"""FedAS (Yang, Huang and Ye, CVPR 2024): the received extractor is first aligned with the client's old one,
and the server weights clients by the trace of their Fisher information.

Follows the authors' code, except that each client aligns a private copy and not the server's model.
"""

import torch
from torch import Tensor

from fedloom.federation.clients import Clients
from fedloom.federation.messages import Round, Upload
from fedloom.federation.phase import Batch, Gradient, Phase, feature_distance
from fedloom.federation.state import Rows, State
from fedloom.methods.base import Method
from fedloom.models.parts import Part

TIE_BREAK = 1e-20  # times a client's size: decides the weights only when every trace is 0


class FedAS(Method):
    def personal_part(self) -> Part:
        return self.part("head")

    def initial_state(self) -> State:
        return self.state_with(on_server=self.shared, on_clients=self.whole)

    def alignment(self, targets: Tensor) -> Phase:
        def sum_of_class_means(batch: Batch) -> Tensor:
            same_class = batch.labels[:, :, None] == batch.labels[:, None, :]
            return feature_distance(batch, targets) / (same_class * batch.share[:, None, :]).sum(2)

        settings = self.settings
        return Phase(
            self.shared,
            epochs=settings.alignment_epochs,
            lr=settings.alignment_lr,
            batch_size=settings.alignment_batch_size,
            scheduled=False,
            clip_norm=self.train.clip_norm,
            loss=sum_of_class_means,
        )

    def fisher_traces(self, clients: Clients) -> Tensor:
        traces = torch.zeros(len(clients), device=clients.device)

        def accumulate(parameters: Tensor, gradient: Gradient) -> Tensor:
            values = gradient(parameters, 0)
            traces[: len(values)] += torch.linalg.vector_norm(values, dim=1).square()
            return values

        clients.train(Phase(self.whole, 1, 0.0, self.train.batch_size, direction=accumulate, probe=True))
        return traces.cpu()

    def local_update(self, clients: Clients) -> Upload:
        targets, _ = clients.features().class_means(self.classes)
        clients.receive(self.shared)
        clients.train(self.alignment(targets))
        clients.train(self.phase(self.whole))
        if self.settings.weighting == "size":
            return self.upload(clients)
        traces = self.fisher_traces(clients)
        return Upload(
            clients.select(self.shared), traces + TIE_BREAK * self.sizes[clients.ids], {"traces": traces}
        )

    def exchange(self, state: State, finished: Round) -> None:
        super().exchange(state, finished)
        if "traces" in finished.listed:
            finished.log["fallbacks"] = int(not finished.listed["traces"].any())

    def other_models(self, state: State) -> dict[str, State]:
        return {
            "with_shared_extractor": State(
                state.shared, {name: state.personal[name] for name in self.personal}
            )
        }

    def admit(self, state: State, newcomers: Tensor) -> State:
        """A newcomer has no old extractor, so it starts from the server's."""
        return state.overlaid(newcomers, [Rows(newcomers, State(state.shared, {}).weights_of(newcomers))])
