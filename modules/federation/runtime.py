from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torch import Tensor

from fedloom.federation.images import Images
from fedloom.federation.sgd import StackedSGD

if TYPE_CHECKING:
    from fedloom.settings.sections import TrainSettings


@dataclass
class Runtime:
    """What local training needs from its surroundings. The LightningModule supplies the three hooks."""

    images: Images
    train: TrainSettings
    seed: int
    backward: Callable[[Tensor, Tensor], None] = Tensor.backward  # losses, and the weight of each
    step: Callable[[StackedSGD, Tensor, Tensor], None] = StackedSGD.step
    autocast: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    cancelled: threading.Event = field(default_factory=threading.Event)

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise InterruptedError
