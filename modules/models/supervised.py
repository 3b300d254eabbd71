"""FedSimSup's pair of an inter-learning model and a supervisor."""

from collections import OrderedDict

from torch import Tensor, nn

from fedloom.models.parts import head_name


class Supervised(nn.Module):
    """The supervisor is keyed by its kind, so that different supervisors' tensors have different names."""

    def __init__(self, inter: nn.Module, supervisor: nn.Module | None, kind: int, serial: bool) -> None:
        super().__init__()
        self.inter = inter
        self.supervisor = nn.ModuleDict({} if supervisor is None else {str(kind): supervisor})
        self.serial = serial

    def forward(self, images: Tensor) -> Tensor:
        output = self.inter(images)
        for supervisor in self.supervisor.values():
            output = supervisor(output) if self.serial else output + supervisor(images)
        return output

    def branches(self) -> dict[str, nn.Module]:
        return {"inter-learning model": self.inter} | dict(
            zip(["supervisor"], self.supervisor.values(), strict=False)
        )


def serial_head(inter: nn.Module, supervisor: nn.Module) -> nn.Module:
    """A two-layer head for `inter`'s features, with about as many parameters as `supervisor`."""
    head = inter.get_submodule(head_name(inter))
    assert isinstance(head, nn.Linear)
    features, classes = head.in_features, head.out_features
    size = sum(parameter.numel() for parameter in supervisor.parameters())
    hidden = max(1, round((size - classes) / (features + 1 + classes)))
    return nn.Sequential(
        OrderedDict(hidden=nn.Linear(features, hidden), relu=nn.ReLU(), output=nn.Linear(hidden, classes))
    )
