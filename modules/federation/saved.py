"""The models that a run leaves behind."""

from __future__ import annotations

import copy
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from fedloom.data.store import DatasetInfo
from fedloom.errors import UserError
from fedloom.federation.state import State
from fedloom.federation.tensor_files import read_tensors, write_tensors
from fedloom.files import read_json, require_format, write_json
from fedloom.models.parts import tensors_of
from fedloom.plugins import load_object
from fedloom.settings.methods import method_path
from fedloom.settings.study import RunSettings

if TYPE_CHECKING:
    from fedloom.federation.experiment import Experiment

FORMAT = 1
DESCRIPTION = "models.json"


class ClientModel(nn.Module):
    """Takes images [count, channels, size, size] with values from 0 to 1, and returns logits."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, data: DatasetInfo) -> None:
        super().__init__()
        self.network = network
        self.classes, self.size = data.classes, data.size
        self.register_buffer("mean", torch.tensor(data.mean)[:, None, None])
        self.register_buffer("std", torch.tensor(data.std)[:, None, None])

    def forward(self, images: Tensor) -> Tensor:
        return self.network((images - self.mean) / self.std)


def save_models(folder: Path, experiment: Experiment, models: dict[str, State]) -> None:
    for name, state in models.items():
        write_tensors(folder / f"{name}.safetensors", state.flat())
    description = {
        "format": FORMAT,
        "settings": experiment.settings.model_dump(mode="json", exclude={"evaluate", "cam", "paper"}),
        "data": dataclasses.asdict(experiment.images.info),
        "seed": experiment.seed,
        "members": experiment.members,
        "kinds": experiment.method.kinds,
        "personal": experiment.method.personal,
        "rounds_joined": experiment.rounds_joined(),
    }
    write_json(folder / DESCRIPTION, description)


class SavedModels:
    def __init__(self, folder: Path) -> None:
        if not (folder / DESCRIPTION).is_file():
            raise UserError(f"{folder / DESCRIPTION} not found; run `dvc repro` or `dvc pull`")
        self.folder = folder
        description = read_json(folder / DESCRIPTION)
        require_format(description.get("format"), FORMAT, folder / DESCRIPTION)
        self.settings = RunSettings.model_validate(description["settings"])
        self.data = DatasetInfo.from_json(description["data"])
        self.seed: int = description["seed"]
        self.members: int = description["members"]
        self.kinds: list[int] = description["kinds"]
        self.personal: list[str] = description["personal"]
        self.rounds_joined: list[int] = description["rounds_joined"]
        self.method_class = load_object(method_path(self.settings.method.name))
        with torch.random.fork_rng(devices=[]):
            self.templates: list[nn.Module] = self.method_class.build_models(self.settings, self.data)
        self._states: dict[str, State] = {}

    @property
    def parameter_names(self) -> list[str]:
        named = (pair for template in self.templates for pair in template.named_parameters())
        return list(dict.fromkeys(name for name, parameter in named if parameter.requires_grad))

    def state(self, name: str = "main") -> State:
        if name not in self._states:
            self._states[name] = State.from_flat(read_tensors(self.folder / f"{name}.safetensors"))
        return self._states[name]

    def model(self, client: int, state: State | None = None) -> ClientModel:
        """By default the final model: for an unseen client, the one after it has personalized."""
        if not 0 <= client < len(self.kinds):
            raise UserError(f"there is no client {client}; this run has clients 0 to {len(self.kinds) - 1}")
        state = state or self.state("main" if client < self.members else "unseen_after")
        weights = {name: rows[0] for name, rows in state.weights_of(torch.tensor([client])).items()}
        network = copy.deepcopy(self.templates[self.kinds[client]])
        for name, tensor in tensors_of(network).items():
            if name not in weights or weights[name].shape != tensor.shape:
                raise UserError(f"{self.folder} does not fit the model's present code at {name}")
            tensor.copy_(weights[name])
        return ClientModel(self.method_class.finish_model(network, weights), self.data).eval()


def load_client_model(results: str | Path, client: int) -> ClientModel:
    """A client's trained model from `results/<run>/seed-<k>`, on the CPU and in evaluation mode."""
    return SavedModels(Path(results) / "models").model(client)
