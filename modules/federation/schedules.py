from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fedloom.settings.sections import TrainSettings


def rate_factors(train: TrainSettings, round_number: int, step: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The multiple of a phase's rate for clients at `step` (from 0) of their `steps`."""
    finished = round_number - 1
    match train.lr_schedule:
        case "inverse":
            return 1 / (finished * steps + step + 1)
        case "horizon":
            return 1 / (math.sqrt(train.rounds) * steps)
        case "cosine":
            return np.full(step.shape, (1 + math.cos(math.pi * finished / train.rounds)) / 2)
        case "exponential":
            return np.full(step.shape, train.lr_decay**finished)
    return np.ones(step.shape)
