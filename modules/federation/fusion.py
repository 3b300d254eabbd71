"""Finds the stretches of a forward pass that the compiled CPU kernels compute."""

from torch import nn

from fedloom.federation import layers
from fedloom.federation.narrow_block import NarrowBlock
from fedloom.federation.operations import IMAGES, Operation, only_reader

MOST_INPUTS, MOST_OUTPUTS = 16, 32  # channels; torch's own convolution is as fast beyond them


def fuse_narrow_blocks(operations: list[Operation]) -> bool:
    """Rewrites `operations`, and returns whether only such blocks read the images."""
    for first in [operation for operation in operations if type(operation.layer) is nn.Conv2d]:
        chain = [first]
        while type(chain[-1].layer) is not nn.ReLU and (reader := only_reader(operations, chain[-1])):
            chain.append(reader)
        if len(chain) in (3, 4) and _fits(chain):
            assert isinstance(first.layer, nn.Conv2d)
            norm = (chain[1].layer, chain[1].name) if len(chain) == 4 else (None, "")
            last = chain[-1]
            last.kernel = NarrowBlock(first.layer, first.name, *norm)
            last.inputs, last.layer = first.inputs, None
            last.tensors = tuple(name for step in chain for name in step.tensors)
            operations[:] = [operation for operation in operations if operation not in chain[:-1]]
    read_by_torch = {
        name
        for operation in operations
        if not isinstance(operation.kernel, NarrowBlock) and operation.kernel is not layers.flatten
        for name in operation.inputs
    }
    blocks = [operation for operation in operations if isinstance(operation.kernel, NarrowBlock)]
    for operation in blocks:
        operation.kernel.channels_last = operation.output in read_by_torch  # type: ignore[attr-defined]
    return all(operation in blocks for operation in operations if IMAGES in operation.inputs)


def _fits(chain: list[Operation]) -> bool:
    """The kernels check no bounds, so this must admit nothing that they cannot do."""
    convolution, *norms, pool, relu = (operation.layer for operation in chain)
    return (
        type(convolution) is nn.Conv2d
        and (convolution.stride, convolution.dilation, convolution.groups) == ((1, 1), (1, 1), 1)
        and convolution.in_channels <= MOST_INPUTS
        and convolution.out_channels <= MOST_OUTPUTS
        and (side := convolution.kernel_size[0]) % 2 == 1
        and convolution.kernel_size == (side, side)
        and convolution.padding in [(padding, padding) for padding in range(side)]
        and all(type(norm) in (nn.BatchNorm2d, nn.GroupNorm) for norm in norms)
        and type(pool) is nn.MaxPool2d
        and (pool.kernel_size, pool.stride, pool.padding, pool.dilation)
        in ((2, 2, 0, 1), ((2, 2), (2, 2), 0, 1))
        and type(relu) is nn.ReLU
        and all(length % 2 == 0 for length in chain[0].shape[1:])
    )
