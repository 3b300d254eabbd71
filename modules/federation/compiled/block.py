"""Convolution, normalisation, 2x2 max-pooling and ReLU of a stack of clients, and their gradients.

Weights have a row for each client, and filters lie channels last. No normalisation is one with neutral
values. A client's samples past its entry in `counts` are padding. They repeat its first sample's output,
since a loss need not be finite at zero, and get no gradient.
"""

from typing import NamedTuple

import numpy as np

from fedloom.federation.compiled.buffers import buffers, put, take, zeroed
from fedloom.federation.compiled.convolution import add_filter_gradient, add_up, convolve, filter_sums, turn
from fedloom.federation.compiled.lanes import WIDTH, Array, entry_point, load, total
from fedloom.federation.compiled.normalisation import (
    SCALE,
    SHIFT,
    combine_samples,
    differentiate,
    measure_samples,
    set_factors,
    update_running,
    use_running,
)
from fedloom.federation.compiled.pooling import add_routed_sums, pool, unpool


class Plan(NamedTuple):
    padding: int
    normalised: bool
    measured: bool  # whether the statistics come from the samples
    groups: int  # 0: over the batch
    epsilon: float
    momentum: float


@entry_point
def forward(
    plan: Plan,
    counts: Array,
    maps: Array,
    filters: Array,
    bias: Array,
    gain: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    for_gradient: bool,
    output: Array,
) -> tuple[Array, Array]:
    """Fills `output`, and returns what `backward` needs. A batch's statistics move `mean` and `variance`."""
    clients, inputs, height, width, slots = maps.shape
    _, channels, rows, columns, _ = output.shape
    side, lane_groups = filters.shape[2], -(-slots // WIDTH)
    by_batch = plan.measured and not plan.groups
    # Only what a gradient or the batch's statistics will read again needs a buffer of its own.
    kept = clients * lane_groups if for_gradient else lane_groups if by_batch else 1
    convolved = buffers(kept, 2 * rows, 2 * columns, channels)
    statistics = np.zeros((clients, 4, channels, lane_groups * WIDTH), np.float32)
    source = zeroed(height + 2 * plan.padding, width + 2 * plan.padding, inputs)
    pooled = buffers(1, rows, columns, channels)[0]
    for client in range(clients):
        count, own = counts[client], statistics[client]
        lined = filters[client].reshape(channels, side, side * inputs)
        together = count if by_batch else WIDTH
        for start in range(0, count, together):
            stop = min(start + together, count)
            for first in range(start, stop, WIDTH):
                buffer = convolved[(client * lane_groups + first // WIDTH) % kept]
                take(maps[client], first, count, source)
                convolve(source, plan.padding, lined, bias[client], buffer)
                if plan.measured:
                    measure_samples(buffer, first, own)
            if plan.measured:
                combine_samples(own, plan.groups, start, stop)
            else:
                use_running(own, mean[client], variance[client], start, stop)
            set_factors(own, gain[client], offset[client], plan.epsilon, start, stop)
            for first in range(start, stop, WIDTH):
                pool(
                    convolved[(client * lane_groups + first // WIDTH) % kept],
                    first,
                    own[SCALE],
                    own[SHIFT],
                    pooled,
                )
                put(pooled, first, count, output[client])
        if count < slots:
            for samples in output[client].reshape(-1, slots):
                samples[count:].fill(samples[0])
        if by_batch:
            update_running(own, mean[client], variance[client], plan.momentum, count * 4 * rows * columns)
    return convolved, statistics


@entry_point
def backward(
    plan: Plan,
    counts: Array,
    maps: Array,
    filters: Array,
    gain: Array,
    convolved: Array,
    statistics: Array,
    gradient: Array,
    of_maps: Array,
    of_filters: Array,
    of_vectors: Array,
) -> None:
    """Fills the last three: `of_maps` unless it is empty, and `of_vectors` for bias, gain and offset."""
    clients, inputs, height, width, slots = maps.shape
    _, channels, rows, columns, _ = gradient.shape
    side, lane_groups = filters.shape[2], -(-slots // WIDTH)
    margin = side - 1 - plan.padding if len(of_maps) else 0
    source = zeroed(height + 2 * plan.padding, width + 2 * plan.padding, inputs)
    of_convolved = zeroed(2 * rows + 2 * margin, 2 * columns + 2 * margin, channels)
    of_pooled = buffers(lane_groups, rows, columns, channels)
    of_source = buffers(1, height, width, inputs)[0]
    sums_of_filters = filter_sums(channels, side, inputs)
    turned, no_bias = np.empty((inputs, side, side * channels), np.float32), np.zeros(inputs, np.float32)
    for client in range(clients):
        count, own = counts[client], statistics[client]
        scale, shift = own[SCALE], own[SHIFT]
        sums = np.zeros((2, channels, lane_groups * WIDTH), np.float32)
        bias_sums = np.zeros((channels, WIDTH), np.float32)
        sums_of_filters.fill(0)
        for first in range(0, count, WIDTH):
            take(gradient[client], first, count, of_pooled[first // WIDTH])
            if plan.normalised:
                buffer = convolved[client * lane_groups + first // WIDTH]
                add_routed_sums(buffer, first, scale, shift, of_pooled[first // WIDTH], sums)
        if plan.normalised:
            pixels = 4 * rows * columns * plan.measured
            differentiate(
                sums, own, gain[client], plan.epsilon, plan.groups, pixels, count, of_vectors[client, 1:]
            )
        if len(of_maps):
            if count < slots:
                of_maps[client].fill(0)
            turn(filters[client], turned)
        for first in range(0, count, WIDTH):
            buffer = convolved[client * lane_groups + first // WIDTH]
            unpool(buffer, first, scale, shift, of_pooled[first // WIDTH], sums, of_convolved, bias_sums)
            take(maps[client], first, count, source)
            add_filter_gradient(source, of_convolved, margin, sums_of_filters)
            if len(of_maps):
                convolve(of_convolved, margin, turned, no_bias, of_source)
                put(of_source, first, count, of_maps[client])
        add_up(sums_of_filters, of_filters[client].reshape(channels, side, side * inputs))
        for channel in range(channels):
            of_vectors[client, 0, channel] = total(load(bias_sums, (channel,)))
