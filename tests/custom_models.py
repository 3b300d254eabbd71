"""Models as users write them."""

import torch
from torch import nn
from torch.nn import functional


class Functional(nn.Module):
    def __init__(self, channels, size, classes, norm):
        super().__init__()
        self.conv = nn.Conv2d(channels, 4, 5, stride=2, padding=2)
        self.depthwise = nn.Conv2d(4, 4, 3, padding=1, groups=4, bias=False)
        self.fc = nn.Linear(4 * (size // 4) ** 2, classes)

    def forward(self, images):
        maps = functional.max_pool2d(functional.relu(self.conv(images)), 2)
        maps = maps + self.depthwise(maps).relu()
        return self.fc(maps.view(maps.size(0), -1))


class Concatenating(Functional):
    def forward(self, images):
        maps = functional.max_pool2d(self.conv(images), 2)
        return self.fc(torch.cat([maps[:, 2:], self.depthwise(maps)[:, :2]], dim=1).flatten(1))


class FunctionalDropout(Functional):
    def forward(self, images):
        maps = functional.max_pool2d(self.conv(images), 2)
        return self.fc(functional.dropout(maps.flatten(1), 0.5, self.training))


def perceptron(channels, size, classes, norm):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * size**2, 8), nn.Tanh(), nn.Linear(8, classes))


def softmax_regression(channels, size, classes, norm):
    return nn.Sequential(nn.AvgPool2d(8), nn.Flatten(), nn.Linear(channels * (size // 8) ** 2, classes))


def with_dropout(channels, size, classes, norm):
    body = nn.Sequential(nn.Flatten(), nn.Linear(channels * size**2, 16), nn.Dropout(0.5))
    return nn.Sequential(body, nn.Linear(16, classes))


def down_to_one_pixel(channels, size, classes, norm):
    return nn.Sequential(
        *(nn.Conv2d(channels, 4, 4, stride=4), nn.ReLU(inplace=True)),
        *(nn.Conv2d(4, 6, size // 4), nn.BatchNorm2d(6), nn.ReLU(inplace=True)),
        *(nn.Flatten(), nn.Linear(6, classes)),
    )


def wrong_classes(channels, size, classes, norm):
    return perceptron(channels, size, classes + 1, norm)


class InPlaceUnderAnotherName(Functional):
    def __init__(self, **shape):
        super().__init__(**shape)
        self.same, self.relu = nn.Identity(), nn.ReLU(inplace=True)

    def forward(self, images):
        maps = functional.avg_pool2d(self.conv(images), 2)
        return self.fc((self.depthwise(self.relu(self.same(maps))) + maps).flatten(1))


class OptionalArgument(Functional):
    def forward(self, images, mask=None):
        return super().forward(images if mask is None else images * mask)


class HeadDeclaredFirst(nn.Module):
    def __init__(self, channels, size, classes, norm):
        super().__init__()
        self.classifier = nn.Linear(8, classes)
        self.body = nn.Sequential(
            nn.Conv2d(channels, 2, size), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(2, 8)
        )

    def forward(self, images):
        return self.classifier(self.body(images))


class FrozenStatistics(HeadDeclaredFirst):
    def train(self, mode=True):
        super().train(mode)
        self.body[1].eval()
        return self


class FrozenStatisticsUnstackable(FrozenStatistics):
    def forward(self, images):
        return super().forward(images.sin())


class DeepHead(HeadDeclaredFirst):
    def __init__(self, **shape):
        super().__init__(**shape)
        self.head = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), self._modules.pop("classifier"))

    def forward(self, images):
        return self.head(self.body(images))


def flat_dropout(channels, size, classes, norm):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(channels * size**2, 16), nn.Dropout(0.5), nn.Linear(16, classes)
    )
