"""A forward pass as a list of operations, and rewrites of it that compute the same with less work."""

import itertools
from dataclasses import dataclass

from torch import nn

from fedloom.federation.first_block import FirstBlock, Norm, can_fuse
from fedloom.federation.layers import Kernel

IMAGES = "<images>"


@dataclass(eq=False)
class Operation:
    output: str
    inputs: tuple[str, ...]
    kernel: Kernel
    tensors: tuple[str, ...]  # the weights that it reads
    shape: tuple[int, ...]  # of its output for one sample
    layer: nn.Module | None
    name: str  # of the layer


def rewritten(operations: list[Operation]) -> list[Operation]:
    _pool_before_relu(operations)
    for first in [operation for operation in operations if operation.inputs == (IMAGES,)]:
        _fuse_first_block(operations, first)
    return operations


def _only_reader(operations: list[Operation], operation: Operation) -> Operation | None:
    readers = [other for other in operations if operation.output in other.inputs]
    return readers[0] if len(readers) == 1 else None


def _pool_before_relu(operations: list[Operation]) -> None:
    for relu, pool in itertools.pairwise(operations):
        kinds = type(relu.layer), type(pool.layer)
        if kinds == (nn.ReLU, nn.MaxPool2d) and _only_reader(operations, relu) is pool:
            relu.kernel, pool.kernel = pool.kernel, relu.kernel
            relu.layer, pool.layer = pool.layer, relu.layer
            relu.shape = pool.shape


def _fuse_first_block(operations: list[Operation], first: Operation) -> None:
    """Only where the images come in: the strided convolution's gradient for its input is slow."""
    chain = [first]
    while len(chain) < 3 and type(chain[-1].layer) is not nn.MaxPool2d:
        if (reader := _only_reader(operations, chain[-1])) is None:
            return
        chain.append(reader)
    pool, norm = chain[-1], chain[1].layer if len(chain) == 3 else None
    if all(step.layer is not None for step in chain) and can_fuse(
        first.layer, norm, pool.layer, first.shape[1:]
    ):
        assert isinstance(first.layer, nn.Conv2d)
        assert norm is None or isinstance(norm, Norm)
        pool.kernel = FirstBlock(
            first.layer, norm, [step.name for step in chain], [step.kernel for step in chain]
        )
        pool.inputs, pool.layer = first.inputs, None
        pool.tensors = tuple(name for step in chain for name in step.tensors)
        pool.shape = first.shape  # what it holds on the way, which is what sizes a stack
        operations[:] = [operation for operation in operations if operation not in chain[:-1]]
