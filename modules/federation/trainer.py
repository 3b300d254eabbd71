"""Lightning's Trainer, set up for rounds in place of batches."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from tqdm import tqdm

from fedloom.errors import UserError
from fedloom.federation.allocator import keep_freed_memory
from fedloom.federation.module import FederatedModule

if TYPE_CHECKING:
    from fedloom.settings.sections import ComputeSettings


class SharedRounds(DDPStrategy):
    """Launches and connects ranks. Gradients belong to single clients, so nothing is wrapped in DDP."""

    def configure_ddp(self) -> None:
        pass


class RoundBar(ProgressBar):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.bar: tqdm | None = None
        self.enabled = True

    def disable(self) -> None:
        self.enabled = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, FederatedModule)
        self.experiment = pl_module.experiment
        self.bar = tqdm(
            desc=self.title,
            initial=len(self.experiment.history),
            total=self.experiment.settings.train.rounds,
            bar_format="{desc}: round {n}/{total} |{bar:20}| {elapsed} spent, {remaining} left{postfix}",
            mininterval=0.2 if sys.stderr.isatty() else 10,
            smoothing=0.05,
            disable=not self.enabled,
        )

    def on_train_batch_end(self, *args: Any, **kwargs: Any) -> None:
        assert self.bar is not None
        if (accuracy := self.experiment.history[-1].get("test_accuracy")) is not None:
            self.bar.set_postfix_str(f"accuracy {accuracy:.3f}", refresh=False)
        self.bar.update()

    def close(self, *args: Any, **kwargs: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    on_train_end = on_exception = close


def choose_accelerator(compute: ComputeSettings) -> str:
    if compute.accelerator == "cpu" or (compute.accelerator == "auto" and not torch.cuda.is_available()):
        return "cpu"
    if torch.cuda.device_count() < compute.devices:
        raise UserError(
            f"compute.devices: {compute.devices} GPU(s) asked for and {torch.cuda.device_count()} found; "
            "lower it, or set compute.accelerator: cpu"
        )
    return "cuda"


def make_trainer(
    compute: ComputeSettings, callbacks: Sequence[Callback] = (), logger: Logger | None = None
) -> Trainer:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for expected in (".*configure_optimizers` returned `None`", ".*GPU available but not used", ".*treespec"):
        warnings.filterwarnings("ignore", expected)
    keep_freed_memory()
    accelerator = choose_accelerator(compute)
    alone = compute.devices * compute.nodes == 1
    return Trainer(
        accelerator=accelerator,
        devices=compute.devices,
        num_nodes=compute.nodes,
        strategy="auto" if alone else SharedRounds(),
        plugins=[LightningEnvironment()] if alone else None,  # one process ignores a SLURM job around it
        precision="32-true" if compute.precision == "32" else "bf16-mixed",
        deterministic=True if accelerator == "cuda" else None,  # on a CPU it would only fill new memory
        max_epochs=1,
        callbacks=list(callbacks),
        logger=logger or False,
        enable_checkpointing=any(isinstance(callback, Checkpoint) for callback in callbacks),
        enable_progress_bar=any(isinstance(callback, ProgressBar) for callback in callbacks),
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
