"""torchvision's ResNet-18 with a 3x3 stem and no first pooling, as is usual for small images."""

from collections import OrderedDict
from functools import partial

from torch import nn
from torchvision import models

from fedloom.models.classifier import Classifier
from fedloom.models.norms import norm_layer


def resnet18(channels: int, size: int, classes: int, norm: str) -> nn.Module:
    net = models.resnet18(num_classes=classes, norm_layer=partial(norm_layer, norm))
    net.conv1 = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
    nn.init.kaiming_normal_(net.conv1.weight, mode="fan_out", nonlinearity="relu")
    layers = OrderedDict(
        (name, layer) for name, layer in net.named_children() if name not in ("maxpool", "fc")
    )
    layers["flatten"] = nn.Flatten()
    return Classifier(nn.Sequential(layers), net.fc)
