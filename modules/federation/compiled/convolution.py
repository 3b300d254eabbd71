"""A convolution of one buffer, and its gradient for the filters.

Both keep a tile of 3 x 4 running sums in registers.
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

Four = tuple[Lanes, Lanes, Lanes, Lanes]


@inlined
def _plus_products(sums: Four, factor: Lanes, values: Four) -> Four:
    return (
        multiply_add(factor, values[0], sums[0]),
        multiply_add(factor, values[1], sums[1]),
        multiply_add(factor, values[2], sums[2]),
        multiply_add(factor, values[3], sums[3]),
    )


@inlined
def load_window(buffer: Array, y: int, x: int, channel: int) -> Four:
    return (
        load(buffer, (y, x, channel)),
        load(buffer, (y, x + 1, channel)),
        load(buffer, (y + 1, x, channel)),
        load(buffer, (y + 1, x + 1, channel)),
    )


@inlined
def store_window(buffer: Array, y: int, x: int, channel: int, values: Four) -> None:
    store(buffer, (y, x, channel), values[0])
    store(buffer, (y, x + 1, channel), values[1])
    store(buffer, (y + 1, x, channel), values[2])
    store(buffer, (y + 1, x + 1, channel), values[3])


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
                of_a, of_b, of_c = _four(bias[a]), _four(bias[b]), _four(bias[c])
                for row in range(max(0, margin - y - 1), min(side, height - margin - y)):
                    for tap in range(start, stop):  # runs on through the channels of the next pixels
                        window = load_window(source, y + row, x, tap)
                        of_a = _plus_products(of_a, spread(filters[a, row, tap]), window)
                        of_b = _plus_products(of_b, spread(filters[b, row, tap]), window)
                        of_c = _plus_products(of_c, spread(filters[c, row, tap]), window)
                store_window(target, y, x, a, of_a)
                store_window(target, y, x, b, of_b)
                store_window(target, y, x, c, of_c)


@inlined
def _four(value: float) -> Four:
    return spread(value), spread(value), spread(value), spread(value)


@inlined
def _load_four(values: Array, at: int) -> Four:
    return (
        load(values, (at,)),
        load(values, (at + WIDTH,)),
        load(values, (at + 2 * WIDTH,)),
        load(values, (at + 3 * WIDTH,)),
    )


@inlined
def _store_four(values: Array, at: int, four: Four) -> None:
    store(values, (at,), four[0])
    store(values, (at + WIDTH,), four[1])
    store(values, (at + 2 * WIDTH,), four[2])
    store(values, (at + 3 * WIDTH,), four[3])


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
                    of_a, of_b = _load_four(totals, tile), _load_four(totals, tile + of_output)
                    of_c = _load_four(totals, tile + 2 * of_output)
                    for y in range(top, min(top + band, height)):
                        read = (y + row) * source.shape[1] * source_step + tap * WIDTH
                        own = ((margin + y) * gradient.shape[1] + margin) * gradient_step + output * WIDTH
                        for _ in range(width):
                            values, factors = _load_four(inputs, read), _load_four(gradients, own)
                            of_a = _plus_products(of_a, factors[0], values)
                            of_b = _plus_products(of_b, factors[1], values)
                            of_c = _plus_products(of_c, factors[2], values)
                            read, own = read + source_step, own + gradient_step
                    _store_four(totals, tile, of_a)
                    _store_four(totals, tile + of_output, of_b)
                    _store_four(totals, tile + 2 * of_output, of_c)
