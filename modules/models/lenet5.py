"""LeNet-5 (LeCun et al., 1998) with ReLU and max-pooling. Its first linear layer is sized to the input."""

from collections import OrderedDict

from torch import nn

from fedloom.models.classifier import Classifier
from fedloom.models.norms import norm_layer


def lenet5(
    channels: int, size: int, classes: int, norm: str, widths: tuple[int, int, int, int] = (6, 16, 120, 84)
) -> nn.Module:
    first, second, hidden, features = widths
    side = ((size - 4) // 2 - 4) // 2
    extractor = OrderedDict(
        conv1=nn.Conv2d(channels, first, 5),
        norm1=norm_layer(norm, first),
        relu1=nn.ReLU(),
        pool1=nn.MaxPool2d(2),
        conv2=nn.Conv2d(first, second, 5),
        norm2=norm_layer(norm, second),
        relu2=nn.ReLU(),
        pool2=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        linear1=nn.Linear(second * side * side, hidden),
        relu3=nn.ReLU(),
        linear2=nn.Linear(hidden, features),
        relu4=nn.ReLU(),
    )
    return Classifier(nn.Sequential(extractor), nn.Linear(features, classes))
