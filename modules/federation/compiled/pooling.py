"""Scale and shift, 2x2 max-pooling and ReLU of one buffer, and the way back.

Factors are [channels, samples], of which the lanes read those from `first` on.
"""

from fedloom.federation.compiled.lanes import (
    Array,
    Lanes,
    inlined,
    kernel,
    load,
    maximum,
    multiply_add,
    spread,
    store,
    where_below,
)

Four = tuple[Lanes, Lanes, Lanes, Lanes]


@inlined
def _load_window(buffer: Array, y: int, x: int, channel: int) -> Four:
    return (
        load(buffer, (y, x, channel)),
        load(buffer, (y, x + 1, channel)),
        load(buffer, (y + 1, x, channel)),
        load(buffer, (y + 1, x + 1, channel)),
    )


@inlined
def _store_window(buffer: Array, y: int, x: int, channel: int, values: Four) -> None:
    store(buffer, (y, x, channel), values[0])
    store(buffer, (y, x + 1, channel), values[1])
    store(buffer, (y + 1, x, channel), values[2])
    store(buffer, (y + 1, x + 1, channel), values[3])


@inlined
def _affine(values: Four, scale: Lanes, shift: Lanes) -> Four:
    return (
        multiply_add(values[0], scale, shift),
        multiply_add(values[1], scale, shift),
        multiply_add(values[2], scale, shift),
        multiply_add(values[3], scale, shift),
    )


@inlined
def _routed(values: Four, gradient: Lanes) -> Four:
    """All of it goes to the first largest value, as in torch, if that is positive."""
    upper, lower = maximum(values[0], values[1]), maximum(values[2], values[3])
    gradient = where_below(spread(0), maximum(upper, lower), gradient)
    to_lower = where_below(upper, lower, gradient)
    to_upper = gradient - to_lower
    second, fourth = where_below(values[0], values[1], to_upper), where_below(values[2], values[3], to_lower)
    return to_upper - second, second, to_lower - fourth, fourth


@kernel
def pool(convolved: Array, first: int, scale: Array, shift: Array, pooled: Array) -> None:
    height, width, channels, _ = pooled.shape
    for y in range(height):
        for x in range(width):
            for channel in range(channels):
                own = channel, first
                values = _affine(
                    _load_window(convolved, 2 * y, 2 * x, channel), load(scale, own), load(shift, own)
                )
                largest = maximum(maximum(values[0], values[1]), maximum(values[2], values[3]))
                # 0, or NaN if any value is: `maximum` may drop it, and divergence must show.
                flaw = ((values[0] + values[1]) + (values[2] + values[3])) * spread(0)
                store(pooled, (y, x, channel), maximum(largest, spread(0)) + flaw)


@kernel
def add_routed_sums(
    convolved: Array, first: int, scale: Array, shift: Array, gradient: Array, sums: Array
) -> None:
    """The sums of the gradient before pooling, and of its product with the convolved values."""
    height, width, channels, _ = gradient.shape
    for y in range(height):
        for channel in range(channels):
            own = channel, first
            plain, weighted = load(sums, (0, channel, first)), load(sums, (1, channel, first))
            for x in range(width):
                values = _load_window(convolved, 2 * y, 2 * x, channel)
                routed = _routed(
                    _affine(values, load(scale, own), load(shift, own)), load(gradient, (y, x, channel))
                )
                plain += (routed[0] + routed[1]) + (routed[2] + routed[3])
                upper = multiply_add(routed[0], values[0], multiply_add(routed[1], values[1], spread(0)))
                weighted += multiply_add(routed[2], values[2], multiply_add(routed[3], values[3], upper))
            store(sums, (0, channel, first), plain)
            store(sums, (1, channel, first), weighted)


@kernel
def unpool(
    convolved: Array,
    first: int,
    scale: Array,
    shift: Array,
    gradient: Array,
    through_statistics: Array,
    target: Array,
    bias_sums: Array,
) -> None:
    """The convolved values' gradient, into the middle of `target`.

    What the normalisation's statistics add to it is affine in those values.
    """
    height, width, channels, _ = gradient.shape
    margin = (len(target) - len(convolved)) // 2
    for y in range(height):
        for channel in range(channels):
            factor, offset = load(scale, (channel, first)), load(shift, (channel, first))
            slope, level = (
                load(through_statistics, (0, channel, first)),
                load(through_statistics, (1, channel, first)),
            )
            bias = load(bias_sums, (channel,))
            for x in range(width):
                values = _load_window(convolved, 2 * y, 2 * x, channel)
                routed = _routed(_affine(values, factor, offset), load(gradient, (y, x, channel)))
                rest = _affine(values, slope, level)
                result = (
                    multiply_add(routed[0], factor, rest[0]),
                    multiply_add(routed[1], factor, rest[1]),
                    multiply_add(routed[2], factor, rest[2]),
                    multiply_add(routed[3], factor, rest[3]),
                )
                _store_window(target, margin + 2 * y, margin + 2 * x, channel, result)
                bias += (result[0] + result[1]) + (result[2] + result[3])
            store(bias_sums, (channel,), bias)
