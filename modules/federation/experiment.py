"""One run and seed: its federation, its twin if it has one, and what has been measured so far."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Any

import torch

from fedloom.analysis.stability import loss_differences, neighbouring, parameter_distances
from fedloom.errors import UserError
from fedloom.federation.executor import Executor
from fedloom.federation.images import Images
from fedloom.federation.network import prepare
from fedloom.federation.runtime import Runtime
from fedloom.federation.scoring import named_scores, score
from fedloom.federation.simulation import Federation
from fedloom.federation.state import State
from fedloom.history import Row
from fedloom.methods.base import Method, Setup, label_counts

if TYPE_CHECKING:
    from fedloom.data.splits import Partition
    from fedloom.settings.study import RunSettings


class Experiment:
    """Construction is cheap; `start` allocates the state."""

    def __init__(
        self,
        method_class: type[Method],
        settings: RunSettings,
        images: Images,
        partition: Partition,
        seed: int,
    ) -> None:
        self.settings, self.images, self.partition, self.seed = settings, images, partition, seed
        self.members = len(partition.train) - partition.unseen
        self.datasets = {"main": partition.train}
        if (perturb := settings.stability.perturb) != "none":
            self.neighbour = neighbouring(perturb, partition.train, partition.test, self.members, seed)
            self.datasets["twin"] = self.neighbour.train
        self.methods = {}
        for name, train in self.datasets.items():
            counts = label_counts(images.labels, train, len(images.info.classes))
            self.methods[name] = method_class(Setup(settings, images.info, seed, counts, partition.unseen))
        self.method = self.methods["main"]
        shape = (images.info.channels, images.info.size, images.info.size)
        self.networks = [prepare(model, shape) for model in self.method.models]
        self.history: list[Row] = []
        self.best: dict[str, State] = {}  # of the best round on validation data, if that one is to be kept

    def start(self, device: torch.device, states: dict[str, State] | None = None, **hooks: Any) -> None:
        self.images.move_to(device)
        if device.type == "cpu":
            for network in self.networks:
                network.compile_for_cpu()
        runtime = Runtime(self.images, self.settings.train, self.seed, **hooks)
        self.executor = Executor(runtime, self.networks, self.method.kinds, self.settings.compute)
        self.federations = {
            name: Federation(method, self.datasets[name], states[name] if states else method.initial_state())
            for name, method in self.methods.items()
        }

    def advance(self) -> Row:
        """Runs the next round."""
        number, train = len(self.history) + 1, self.settings.train
        started = time.perf_counter()
        logs = [federation.run_round(self.executor, number) for federation in self.federations.values()]
        trained = time.perf_counter()
        last = number == train.rounds
        with_train_loss = last or number % (train.train_loss_every or train.eval_every) == 0
        measures = (
            self.measure(number, with_train_loss) if with_train_loss or number % train.eval_every == 0 else {}
        )
        seconds = {"train_seconds": trained - started, "eval_seconds": time.perf_counter() - trained}
        self.history.append({"round": number, **seconds, **logs[0], **measures})
        if train.select_round == "validation" and measures and self.selected_round == number:
            self.best.clear()  # first, so that two copies are never held
            self.best = {name: federation.state.copy() for name, federation in self.federations.items()}
        return self.history[-1]

    def measure(self, number: int, with_train_loss: bool) -> Row:
        executor, main = self.executor, self.federations["main"]
        train, validation, test = (
            split[: self.members] for split in (main.train, self.partition.validation, self.partition.test)
        )
        models = main.client_models(executor, number)
        tested = score(executor, models, test)
        row = named_scores(
            tested,
            score(executor, models, validation) if len(validation[0]) else None,
            score(executor, models, train) if with_train_loss else None,
        )
        for name, other in self.method.other_models(main.state).items():
            row[f"test_accuracy_{name}"] = score(executor, other, test).accuracy
        row |= {name: float(value) for name, value in self.method.measure(main.state).items()}
        if "twin" in self.federations:
            twin = self.federations["twin"].client_models(executor, number)
            parameters = dict.fromkeys(name for network in self.networks for name in network.parameters)
            row |= parameter_distances(models, twin, parameters, self.method.personal, self.members)
            row |= loss_differences(
                tested.losses, score(executor, twin, test).losses, self.neighbour.compared
            )
        if broken := [name for name, value in row.items() if not math.isfinite(value)]:
            raise UserError(f"training diverged in round {number}: {broken[0]} is not finite. Lower train.lr")
        return row

    @property
    def selected_round(self) -> int:
        """Test data has no say. Of equally good rounds the earliest is kept."""
        if self.settings.train.select_round == "last":
            return len(self.history)
        return int(max(self.history, key=lambda row: row.get("validation_accuracy", -1))["round"])

    def final_models(self) -> dict[str, State]:
        number = self.selected_round
        kept = {
            name: Federation(federation.method, federation.train, self.best.get(name, federation.state))
            for name, federation in self.federations.items()
        }
        models = {name: federation.client_models(self.executor, number) for name, federation in kept.items()}
        if self.partition.unseen:
            models["unseen_before"], models["unseen_after"] = kept["main"].newcomer_models(
                self.executor, number
            )
        return models

    def rounds_joined(self) -> list[int]:
        joined = torch.zeros(len(self.partition.train), dtype=torch.int64)
        for number in range(1, self.selected_round + 1):
            joined[self.method.sample(number)] += 1
        return joined.tolist()
