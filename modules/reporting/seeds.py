"""Statistics over seeds."""

import math
import statistics
from collections.abc import Sequence

from scipy.special import stdtrit


def mean_and_deviation(values: Sequence[float]) -> tuple[float, float | None]:
    """The sample standard deviation, which one value does not have."""
    mean = statistics.fmean(values)
    if len(values) < 2:
        return mean, None
    return mean, math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's two-sided 95% interval of the mean."""
    mean, deviation = mean_and_deviation(values)
    if deviation is None:
        return None
    margin = float(stdtrit(len(values) - 1, 0.975)) * deviation / math.sqrt(len(values))
    return mean - margin, mean + margin
