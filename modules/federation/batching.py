"""Which samples each client reads at each step, and how the steps of a stack line up.

Clients are independent, so only each one's own order matters. A stack is sorted largest first and runs
an epoch's full batches at a narrowing width, then all last batches together. So just one step an epoch
holds padding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

PAD_TO = 8  # few distinct shapes, since the convolution library compiles a kernel for each

# (position in the stack, epoch) -> that client's samples in reading order
Order = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Block:
    """The batches of the first few clients of a stack."""

    samples: np.ndarray  # [clients, slots]; padding repeats a real sample
    counts: np.ndarray  # [clients] real samples
    index: np.ndarray  # [clients] batches that each has read before this one
    epochs: np.ndarray  # [clients]


def batch_count(samples: np.ndarray, batch_size: int) -> np.ndarray:
    """A last batch of one sample joins the batch before it, since BatchNorm cannot use it alone."""
    lone = (samples % batch_size == 1) & (samples > 1)
    return -(-samples // batch_size) - lone


def padded(batches: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    counts = np.array([len(batch) for batch in batches])
    slots = counts.max() if counts.min() == counts.max() else -(-counts.max() // PAD_TO) * PAD_TO
    samples = np.empty((len(batches), slots), dtype=np.int64)
    for row, batch in zip(samples, batches, strict=True):
        row[: len(batch)], row[len(batch) :] = batch, batch[0]
    return samples, counts


def epoch_blocks(sizes: np.ndarray, batch_size: int, epoch: int, order: Order) -> list[Block]:
    batches = batch_count(sizes, batch_size)
    orders = [order(client, epoch) for client in range(len(sizes))]
    full = np.empty((batches[0] - 1, len(sizes), batch_size), dtype=np.int64)
    for client, count in enumerate(batches - 1):
        full[:count, client] = orders[client][: count * batch_size].reshape(count, batch_size)
    counts, epochs, before = np.full(len(sizes), batch_size), np.full(len(sizes), epoch), epoch * batches
    widths = (batches - 1 > np.arange(len(full))[:, None]).sum(1)
    blocks = [
        Block(full[step, :width], counts[:width], before[:width] + step, epochs[:width])
        for step, width in enumerate(widths)
    ]
    last = padded([own[(count - 1) * batch_size :] for own, count in zip(orders, batches, strict=True)])
    return [*blocks, Block(*last, before + batches - 1, epochs)]


def counted_blocks(sizes: np.ndarray, batch_size: int, count: int, order: Order) -> list[Block]:
    """Every client reads `count` batches, going on into its next epoch when its data runs out."""
    batches = batch_count(sizes, batch_size)

    def endless(client: int) -> Iterator[np.ndarray]:
        for epoch in range(count):
            yield from np.split(order(client, epoch), np.arange(1, batches[client]) * batch_size)

    readers = [endless(client) for client in range(len(sizes))]
    return [
        Block(*padded([next(reader) for reader in readers]), np.full(len(sizes), step), step // batches)
        for step in range(count)
    ]
