"""LeNet-5 at about a sixth of the parameters: FedSimSup's default supervisor."""

from torch import nn

from fedloom.models.lenet5 import lenet5


def lenet5_small(channels: int, size: int, classes: int, norm: str) -> nn.Module:
    return lenet5(channels, size, classes, norm, widths=(3, 6, 48, 34))
