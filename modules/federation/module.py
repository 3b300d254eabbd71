"""The LightningModule of every method. One `training_step` is one round."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lightning.pytorch import LightningModule
from torch import Tensor

from fedloom.federation.experiment import Experiment
from fedloom.federation.sgd import StackedSGD
from fedloom.federation.state import State
from fedloom.history import Row


@dataclass(frozen=True)
class Progress:
    """All that a run needs to go on, since its randomness comes from coordinates."""

    history: list[Row]
    states: dict[str, State]
    best: dict[str, State]


class RemainingRounds:
    """Lightning's "data": the round numbers, read when the fit starts, so after any resume."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.experiment.history) + 1, self.experiment.settings.train.rounds + 1))


class FederatedModule(LightningModule):
    def __init__(self, experiment: Experiment) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.experiment = experiment
        self.resumed: Progress | None = None
        self.models: dict[str, State] = {}

    def configure_optimizers(self) -> None:
        """Each phase of each stack of clients makes its own, on its worker's thread."""

    def train_dataloader(self) -> RemainingRounds:
        return RemainingRounds(self.experiment)

    def on_fit_start(self) -> None:
        # Only the first rank has the checkpoint, so machines need no common disk for it.
        resumed, self.resumed = self.trainer.strategy.broadcast(self.resumed), None
        self.experiment.start(
            self.device,
            resumed.states if resumed else None,
            backward=self.manual_backward,
            step=self.step_optimizer,
            autocast=self.autocast,
        )
        if resumed:
            self.experiment.history, self.experiment.best = resumed.history, resumed.best
        for logger in self.loggers:
            logger.log_hyperparams({})
        for row in self.experiment.history:
            self.log_row(row)

    def training_step(self, round_number: int) -> None:
        self.log_row(self.experiment.advance())

    def step_optimizer(self, optimizer: StackedSGD, gradient: Tensor, rates: Tensor) -> None:
        optimizer.step(gradient, rates)

    def autocast(self) -> contextlib.AbstractContextManager[Any]:
        """Autocast is per thread, so the one that Lightning enters does not reach the workers."""
        return self.trainer.precision_plugin.forward_context()

    def log_row(self, row: Row) -> None:
        for logger in self.loggers:
            logger.log_metrics(row, step=int(row["round"]))

    def progress(self) -> Progress:
        states = {name: federation.state for name, federation in self.experiment.federations.items()}
        return Progress(self.experiment.history, states, self.experiment.best)

    def on_fit_end(self) -> None:
        self.models = self.experiment.final_models()
        self.experiment.executor.close()
