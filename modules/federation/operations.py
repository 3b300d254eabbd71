"""A forward pass as a list of operations, and rewrites of it that compute the same with less work."""

import itertools
from dataclasses import dataclass

from torch import nn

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


def only_reader(operations: list[Operation], operation: Operation) -> Operation | None:
    readers = [other for other in operations if operation.output in other.inputs]
    return readers[0] if len(readers) == 1 else None


def pool_before_relu(operations: list[Operation]) -> None:
    for relu, pool in itertools.pairwise(operations):
        kinds = type(relu.layer), type(pool.layer)
        if kinds == (nn.ReLU, nn.MaxPool2d) and only_reader(operations, relu) is pool:
            relu.kernel, pool.kernel = pool.kernel, relu.kernel
            relu.layer, pool.layer = pool.layer, relu.layer
            relu.shape = pool.shape
