"""Moves samples between a stack's maps and the kernels' buffers.

Maps are [clients, channels, height, width, samples]. A buffer is [height, width, channels, lanes], and
holds one group of a client's samples.
"""

import numpy as np

from fedloom.federation.compiled.lanes import WIDTH, Array, kernel, load, spread, store


@kernel
def buffers(count: int, height: int, width: int, channels: int) -> Array:
    """Aligned, since a vector that straddles two cache lines takes twice as long to load.

    Three spare vectors follow them, for `add_filter_gradient` to read.
    """
    size = count * height * width * channels * WIDTH
    memory = np.empty(size + 4 * WIDTH, np.float32)
    first = -(np.intp(memory.ctypes.data) // 4) % WIDTH
    return memory[first : first + size].reshape(count, height, width, channels, WIDTH)


@kernel
def zeroed(height: int, width: int, channels: int) -> Array:
    buffer = buffers(1, height, width, channels)[0]
    buffer.fill(0)
    return buffer


@kernel
def take(maps: Array, first: int, count: int, buffer: Array) -> None:
    """Samples from `first` up to `count` go to the middle of the buffer. Spare lanes get zeros."""
    channels, height, width, _ = maps.shape
    margin = (len(buffer) - height) // 2
    for y in range(height):
        for channel in range(channels):
            for x in range(width):
                place = (margin + y, margin + x, channel)
                if first + WIDTH <= count:
                    store(buffer, place, load(maps, (channel, y, x, first)))
                else:
                    store(buffer, place, spread(0))
                    for lane in range(count - first):
                        buffer[margin + y, margin + x, channel, lane] = maps[channel, y, x, first + lane]


@kernel
def put(buffer: Array, first: int, count: int, maps: Array) -> None:
    channels, height, width, _ = maps.shape
    margin = (len(buffer) - height) // 2
    for y in range(height):
        for channel in range(channels):
            for x in range(width):
                if first + WIDTH <= count:
                    store(maps, (channel, y, x, first), load(buffer, (margin + y, margin + x, channel)))
                else:
                    for lane in range(count - first):
                        maps[channel, y, x, first + lane] = buffer[margin + y, margin + x, channel, lane]
