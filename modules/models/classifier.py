from torch import Tensor, nn


class Classifier(nn.Module):
    def __init__(self, extractor: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.extractor = extractor
        self.head = head

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.extractor(images))
