"""Batch and group normalisation as a scale and a shift for each channel of each sample.

The two differ only in what they average over. `groups` is 0 for the batch. Arrays are [channels, samples].
"""

import numpy as np

from fedloom.federation.compiled.lanes import Array, kernel, load, maximum, multiply_add, spread, store

MEAN, VARIANCE, SCALE, SHIFT = range(4)  # the rows of `statistics`


@kernel
def measure_samples(convolved: Array, first: int, statistics: Array) -> None:
    """Each sample's own mean and variance, taken about one of its values so that little cancels."""
    height, width, channels, _ = convolved.shape
    share, zero = spread(1 / (height * width)), spread(0)
    for channel in range(channels):
        origin = load(convolved, (height // 2, width // 2, channel))
        even, odd, even_squares, odd_squares = zero, zero, zero, zero
        for y in range(height):
            for x in range(0, width, 2):
                left, right = (
                    load(convolved, (y, x, channel)) - origin,
                    load(convolved, (y, x + 1, channel)) - origin,
                )
                even, even_squares = even + left, multiply_add(left, left, even_squares)
                odd, odd_squares = odd + right, multiply_add(right, right, odd_squares)
        mean = (even + odd) * share
        store(statistics, (MEAN, channel, first), origin + mean)
        store(
            statistics,
            (VARIANCE, channel, first),
            maximum((even_squares + odd_squares) * share - mean * mean, zero),
        )


@kernel
def _average(values: Array, groups: int, start: int, stop: int) -> None:
    """Every value becomes the mean of those that are normalised with it."""
    channels, samples = (len(values) // groups, 1) if groups else (1, stop - start)
    for top in range(0, len(values), channels):
        for left in range(start, stop, samples):
            total = 0.0
            for channel in range(top, top + channels):
                for sample in range(left, left + samples):
                    total += values[channel, sample]
            for channel in range(top, top + channels):
                for sample in range(left, left + samples):
                    values[channel, sample] = total / (channels * samples)


@kernel
def combine_samples(statistics: Array, groups: int, start: int, stop: int) -> None:
    """From each sample's mean and variance to the normalisation's."""
    own_means = statistics[MEAN].copy()
    _average(statistics[MEAN], groups, start, stop)
    for channel in range(len(own_means)):
        for sample in range(start, stop):
            statistics[VARIANCE, channel, sample] += (
                own_means[channel, sample] - statistics[MEAN, channel, sample]
            ) ** 2
    _average(statistics[VARIANCE], groups, start, stop)


@kernel
def use_running(statistics: Array, mean: Array, variance: Array, start: int, stop: int) -> None:
    for channel in range(len(mean)):
        for sample in range(start, stop):
            statistics[MEAN, channel, sample] = mean[channel]
            statistics[VARIANCE, channel, sample] = variance[channel]


@kernel
def update_running(statistics: Array, mean: Array, variance: Array, momentum: float, values: int) -> None:
    for channel in range(len(mean)):
        unbiased = statistics[VARIANCE, channel, 0] * values / (values - 1)
        mean[channel] += momentum * (statistics[MEAN, channel, 0] - mean[channel])
        variance[channel] += momentum * (unbiased - variance[channel])


@kernel
def set_factors(statistics: Array, gain: Array, offset: Array, epsilon: float, start: int, stop: int) -> None:
    for channel in range(len(gain)):
        for sample in range(start, stop):
            scale = gain[channel] / np.sqrt(statistics[VARIANCE, channel, sample] + np.float32(epsilon))
            statistics[SCALE, channel, sample] = scale
            statistics[SHIFT, channel, sample] = offset[channel] - scale * statistics[MEAN, channel, sample]


@kernel
def differentiate(
    sums: Array,
    statistics: Array,
    gain: Array,
    epsilon: float,
    groups: int,
    pixels: int,
    count: int,
    gradients: Array,
) -> None:
    """Takes the sums of `add_routed_sums`, and leaves in their place what `unpool` needs of the statistics.

    `gradients` gets those of gain and offset. With 0 `pixels` the statistics are constants.
    """
    for channel in range(len(gain)):
        for sample in range(count):
            plain, inverse = (
                sums[0, channel, sample],
                1 / np.sqrt(statistics[VARIANCE, channel, sample] + epsilon),
            )
            normalised = (sums[1, channel, sample] - statistics[MEAN, channel, sample] * plain) * inverse
            gradients[0, channel] += normalised
            gradients[1, channel] += plain
            share = gain[channel] / pixels if pixels else 0.0
            sums[0, channel, sample], sums[1, channel, sample] = normalised * share, plain * share
    _average(sums[0], groups, 0, count)
    _average(sums[1], groups, 0, count)
    for channel in range(len(gain)):
        for sample in range(count):
            variance = statistics[VARIANCE, channel, sample] + epsilon
            slope = -sums[0, channel, sample] / variance
            level = -sums[1, channel, sample] / np.sqrt(variance) - slope * statistics[MEAN, channel, sample]
            sums[0, channel, sample], sums[1, channel, sample] = slope, level
