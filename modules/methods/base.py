"""What a method may override. The defaults are FedAvg."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from fedloom.federation.clients import Clients
from fedloom.federation.messages import Round, Traffic, Upload
from fedloom.federation.phase import Phase
from fedloom.federation.state import State, Weights, size_in_bytes
from fedloom.models.factory import build_model
from fedloom.models.parts import Part, part_of, tensors_of
from fedloom.randomness import derived_seed, stream

if TYPE_CHECKING:
    from fedloom.data.store import DatasetInfo
    from fedloom.settings.study import RunSettings


@dataclass(frozen=True)
class Setup:
    settings: RunSettings
    data: DatasetInfo
    seed: int
    label_counts: Tensor  # [clients, classes], of the training samples
    unseen: int = 0  # the last clients, which never train


def label_counts(labels: np.ndarray, samples: Sequence[np.ndarray], classes: int) -> Tensor:
    return torch.from_numpy(np.stack([np.bincount(labels[own], minlength=classes) for own in samples]))


class Method:
    personalizes_only_head = False  # of `personalize`, for the estimate of memory

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.settings: Any = setup.settings.method
        self.train = setup.settings.train
        self.classes = len(setup.data.classes)
        self.sizes = setup.label_counts.sum(1)
        self.members = len(self.sizes) - setup.unseen
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derived_seed(setup.seed, "model"))
            self.models = self.build_models(setup.settings, setup.data)
        self.kinds = [self.kind_of(client) for client in range(len(self.sizes))]
        self.initial = {name: tensor for model in self.models for name, tensor in tensors_of(model).items()}
        self.whole: Part = tuple(self.initial)
        self.personal = self.personal_part()
        self.shared: Part = tuple(name for name in self.whole if name not in self.personal)

    # The model and who holds it

    @classmethod
    def build_models(cls, settings: RunSettings, data: DatasetInfo) -> list[nn.Module]:
        """One for each kind of client."""
        return [build_model(settings.model.name, settings.model.norm, data)]

    def kind_of(self, client: int) -> int:
        return 0

    def personal_part(self) -> Part:
        """The tensors that never leave a client."""
        return ()

    def initial_state(self) -> State:
        return self.state_with(on_server=self.shared, on_clients=self.personal)

    # A round

    def sample(self, round_number: int) -> Tensor:
        count = max(1, round(self.train.participation * self.members))
        drawn = stream(self.setup.seed, "sampling", round_number).permutation(self.members)[:count]
        return torch.from_numpy(drawn).sort().values

    def phases(self, clients: Clients) -> list[Phase]:
        return [self.phase(self.whole)]

    def local_update(self, clients: Clients) -> Upload:
        for phase in self.phases(clients):
            clients.train(phase)
        return self.upload(clients)

    def upload(self, clients: Clients) -> Upload:
        by_size = getattr(self.settings, "weighting", "size") == "size"
        return Upload(clients.select(self.shared), self.sizes[clients.ids] if by_size else None)

    def exchange(self, state: State, finished: Round) -> None:
        """Updates `state`, which already holds the clients' new personal tensors."""
        state.shared.update(finished.mean)

    def traffic(self, state: State, finished: Round) -> Traffic:
        sent = (tensor for name, tensor in state.shared.items() if not name.startswith("server."))
        total = finished.upload_bytes + len(finished.clients) * size_in_bytes(sent)
        return Traffic(total, busiest_node=total)

    # The model that a client uses

    def personalize(self, clients: Clients) -> Weights:
        """Tensors to use in place of the state's, such as fine-tuned ones. Training never sees them."""
        return {}

    @classmethod
    def finish_model(cls, model: nn.Module, weights: Weights) -> nn.Module:
        """A last change to the module that is handed out for one client."""
        return model

    def other_models(self, state: State) -> dict[str, State]:
        """Further models to score, each logged as `test_accuracy_<name>`."""
        return {}

    def measure(self, state: State) -> dict[str, float]:
        """Further columns for the evaluated rounds."""
        return {}

    def admit(self, state: State, newcomers: Tensor) -> State:
        """What clients that never trained start from."""
        return state

    # For subclasses to call

    @property
    def personalizes(self) -> bool:
        return type(self).personalize is not Method.personalize

    def part(self, *layers: str) -> Part:
        """`head`, `extractor`, `norm`, `all`, or names of submodules."""
        return part_of(self.models[0], layers)

    def phase(self, part: Part, **changes: Any) -> Phase:
        """The phase that the `train` section describes, with `changes`."""
        keys = ("epochs", "steps", "lr", "batch_size", "momentum", "weight_decay", "clip_norm", "augment")
        phase = Phase(part, **{key: getattr(self.train, key) for key in keys})
        if "epochs" in changes:
            changes.setdefault("steps", None)
        return dataclasses.replace(phase, **changes)

    def personal_phase(self) -> Phase:
        settings = self.settings
        lr = self.train.lr if settings.personal_lr is None else settings.personal_lr
        return self.phase(
            self.personal, epochs=settings.personal_epochs, steps=settings.personal_steps, lr=lr
        )

    def state_with(self, on_server: Part, on_clients: Part) -> State:
        """Every client starts from the same weights."""
        state = State({name: self.initial[name].clone() for name in on_server}, {})
        held = [set(tensors_of(model)) for model in self.models]
        for name in on_clients:
            owners = [client for client, kind in enumerate(self.kinds) if name in held[kind]]
            state.personal[name] = self.initial[name].expand(len(owners), *self.initial[name].shape).clone()
            if len(owners) < len(self.kinds):
                state.owners[name] = torch.tensor(owners, dtype=torch.int64)
        return state
