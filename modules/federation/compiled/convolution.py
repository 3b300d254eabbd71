"""A convolution of one buffer, and its gradient for the filters.

Both keep a tile of 4 x 3 running sums in registers. With three factors and one value at a time, that makes
the 16 that AVX2 has.
Filters are [outputs, height, width x inputs], in the order of a buffer's rows.
"""

from fedloom.federation.compiled.buffers import buffers
from fedloom.federation.compiled.lanes import (
    WIDTH,
    Array,
    Lanes,
    inlined,
    kernel,
    load,
    multiply_add,
    spread,
    store,
    total,
)

BAND_PIXELS = 30  # of the gradient at a time, so that they and their inputs stay in the first cache

Three = tuple[Lanes, Lanes, Lanes]


@inlined
def _plus_products(sums: Three, value: Lanes, factors: Three) -> Three:
    return (
        multiply_add(factors[0], value, sums[0]),
        multiply_add(factors[1], value, sums[1]),
        multiply_add(factors[2], value, sums[2]),
    )


@inlined
def _store_channels(buffer: Array, y: int, x: int, channels: tuple[int, int, int], values: Three) -> None:
    store(buffer, (y, x, channels[0]), values[0])
    store(buffer, (y, x, channels[1]), values[1])
    store(buffer, (y, x, channels[2]), values[2])


@kernel
def convolve(source: Array, margin: int, filters: Array, bias: Array, target: Array) -> None:
    """`source` has a margin of zeros; taps that would read nothing else are skipped."""
    height, width, inputs, _ = source.shape
    outputs, side, _ = filters.shape
    for y in range(0, target.shape[0], 2):
        for x in range(0, target.shape[1], 2):
            start, stop = max(0, margin - x - 1) * inputs, min(side, width - margin - x) * inputs
            for a in range(0, outputs, 3):
                b, c = min(a + 1, outputs - 1), min(a + 2, outputs - 1)  # the last may be done twice
                first = second = third = fourth = spread(bias[a]), spread(bias[b]), spread(bias[c])
                for row in range(max(0, margin - y - 1), min(side, height - margin - y)):
                    for tap in range(start, stop):  # runs on through the channels of the next pixels
                        factors = (
                            spread(filters[a, row, tap]),
                            spread(filters[b, row, tap]),
                            spread(filters[c, row, tap]),
                        )
                        first = _plus_products(first, load(source, (y + row, x, tap)), factors)
                        second = _plus_products(second, load(source, (y + row, x + 1, tap)), factors)
                        third = _plus_products(third, load(source, (y + row + 1, x, tap)), factors)
                        fourth = _plus_products(fourth, load(source, (y + row + 1, x + 1, tap)), factors)
                _store_channels(target, y, x, (a, b, c), first)
                _store_channels(target, y, x + 1, (a, b, c), second)
                _store_channels(target, y + 1, x, (a, b, c), third)
                _store_channels(target, y + 1, x + 1, (a, b, c), fourth)


@inlined
def _load_three(values: Array, at: int, step: int) -> Three:
    return load(values, (at,)), load(values, (at + step,)), load(values, (at + 2 * step,))


@inlined
def _store_three(values: Array, at: int, step: int, three: Three) -> None:
    store(values, (at,), three[0])
    store(values, (at + step,), three[1])
    store(values, (at + 2 * step,), three[2])


@kernel
def turn(filters: Array, turned: Array) -> None:
    """From [outputs, height, width, inputs], the filters that convolve a gradient back to the inputs."""
    outputs, side, _, inputs = filters.shape
    for output in range(outputs):
        for y in range(side):
            for x in range(side):
                for channel in range(inputs):
                    turned[channel, side - 1 - y, (side - 1 - x) * outputs + output] = filters[
                        output, y, x, channel
                    ]


@kernel
def filter_sums(outputs: int, side: int, inputs: int) -> Array:
    """Like the filters, rounded up to whole tiles, with a lane for each sample."""
    return buffers(1, -(-outputs // 3) * 3, side, -(-side * inputs // 4) * 4)[0]


@kernel
def add_up(sums: Array, filters: Array) -> None:
    for output in range(filters.shape[0]):
        for row in range(filters.shape[1]):
            for tap in range(filters.shape[2]):
                filters[output, row, tap] = total(load(sums, (output, row, tap)))


@kernel
def add_filter_gradient(source: Array, gradient: Array, margin: int, sums: Array) -> None:
    """A tile at an edge reads up to three vectors too far, which the buffers allow for, into spare sums."""
    height, width = gradient.shape[0] - 2 * margin, gradient.shape[1] - 2 * margin
    outputs, side, taps, _ = sums.shape
    band, of_output = -(-BAND_PIXELS // width), sums[0].size
    source_step, gradient_step = source[0, 0].size, gradient[0, 0].size
    inputs, gradients, totals = source.ravel(), gradient.ravel(), sums.ravel()
    for top in range(0, height, band):
        for row in range(side):
            for output in range(0, outputs, 3):
                for tap in range(0, taps, 4):
                    tile = output * of_output + (row * taps + tap) * WIDTH
                    first = _load_three(totals, tile, of_output)
                    second = _load_three(totals, tile + WIDTH, of_output)
                    third = _load_three(totals, tile + 2 * WIDTH, of_output)
                    fourth = _load_three(totals, tile + 3 * WIDTH, of_output)
                    for y in range(top, min(top + band, height)):
                        read = (y + row) * source.shape[1] * source_step + tap * WIDTH
                        own = ((margin + y) * gradient.shape[1] + margin) * gradient_step + output * WIDTH
                        for _ in range(width):
                            factors = _load_three(gradients, own, WIDTH)
                            first = _plus_products(first, load(inputs, (read,)), factors)
                            second = _plus_products(second, load(inputs, (read + WIDTH,)), factors)
                            third = _plus_products(third, load(inputs, (read + 2 * WIDTH,)), factors)
                            fourth = _plus_products(fourth, load(inputs, (read + 3 * WIDTH,)), factors)
                            read, own = read + source_step, own + gradient_step
                    _store_three(totals, tile, of_output, first)
                    _store_three(totals, tile + WIDTH, of_output, second)
                    _store_three(totals, tile + 2 * WIDTH, of_output, third)
                    _store_three(totals, tile + 3 * WIDTH, of_output, fourth)
