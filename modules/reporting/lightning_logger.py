"""Lightning's own MLflow logger blocks on every call, and would end the training with its server."""

from collections.abc import Mapping
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from fedloom.reporting.live import LiveRun, Status


class LiveLogger(Logger):
    def __init__(self, study: str, record: Mapping[str, Any]) -> None:
        super().__init__()
        self.study, self.record = study, record
        self.run: LiveRun | None = None

    @property
    def name(self) -> str:
        return self.study

    @property
    def version(self) -> str:
        return self.record["key"]

    @rank_zero_only
    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """Opens the run, with the record's settings as its parameters."""
        self.run = self.run or LiveRun(self.study, self.record)

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.log_hyperparams()
        if self.run:
            self.run.log(metrics)

    def close(self, status: Status) -> None:
        """Not `finalize`, which Lightning calls before the results are on disk."""
        if self.run:
            self.run.close(status)
