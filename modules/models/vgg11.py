"""torchvision's VGG-11 convolutions, then global average pooling and one linear layer, without dropout."""

from torch import nn
from torchvision.models import vgg

from fedloom.models.classifier import Classifier
from fedloom.models.norms import norm_layer


def vgg11(channels: int, size: int, classes: int, norm: str) -> nn.Module:
    layers = vgg.make_layers(vgg.cfgs["A"], batch_norm=True)
    layers[0] = nn.Conv2d(channels, 64, 3, padding=1)
    for position, layer in enumerate(list(layers)):
        if isinstance(layer, nn.BatchNorm2d):
            layers[position] = norm_layer(norm, layer.num_features)
        elif isinstance(layer, nn.Conv2d) and layer.bias is not None:
            # torchvision's VGG does this in a constructor that also builds its 120M-parameter classifier.
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            nn.init.zeros_(layer.bias)
    layers.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])
    return Classifier(layers, nn.Linear(512, classes))
