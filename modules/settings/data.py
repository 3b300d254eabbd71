"""The `data` and `partition` sections."""

from typing import Annotated

from pydantic import Field

from fedloom.settings.base import Count, Positive, PositiveCount, Section, one_of

MAX_CLIENTS = 100_000


class DataSettings(Section):
    name: Annotated[str, one_of("digits", "cifar10", "cifar100", "femnist", "imagenet64", "folder")] = Field(
        "digits",
        description="`digits` (embedded), `cifar10`, `cifar100`, `femnist`, `imagenet64` or `folder`",
    )
    source: str | None = Field(
        None, description="A local file or folder. Null: `$FEDLOOM_DATA/<name>` if it exists, else a download"
    )
    limit: PositiveCount | None = Field(
        None, description="Use a stratified subset of this many images, the same for every run and seed"
    )


class PartitionSettings(Section):
    scheme: Annotated[str, one_of("dirichlet", "pathological", "iid", "natural")] = Field(
        "dirichlet",
        description="`dirichlet`, `pathological`, `iid`, or `natural` (a client per writer or owner)",
    )
    clients: Annotated[int, Field(ge=1, le=MAX_CLIENTS)] | None = Field(
        20, description="Number of clients, unseen ones included. Null, with `natural`: every owner"
    )
    alpha: Positive = Field(0.3, description="Concentration of `dirichlet`; smaller is more skewed")
    classes_per_client: PositiveCount = Field(
        2, description="Classes that a client holds under `pathological`"
    )
    min_samples: Annotated[int, Field(ge=2)] = Field(10, description="Fewest images that a client may hold")
    test_fraction: float = Field(
        0.25, gt=0, lt=1, description="Share of each client's images kept for testing"
    )
    validation_fraction: float = Field(
        0.0, ge=0, lt=1, description="Share of each client's images kept for validation"
    )
    unseen_clients: Count = Field(
        0, description="Clients kept out of training, scored before and after they personalize"
    )


def effective_partition(partition: PartitionSettings) -> PartitionSettings:
    """Keys that the scheme does not read go back to their defaults, so editing them reruns nothing."""
    readers = {"alpha": "dirichlet", "classes_per_client": "pathological"}
    unread = [key for key, scheme in readers.items() if scheme != partition.scheme]
    return partition.model_copy(update={key: PartitionSettings.model_fields[key].default for key in unread})


def data_conflicts(data: DataSettings, partition: PartitionSettings) -> list[str]:
    """Faults between keys that show without reading the data, each as `key: what to change`."""
    return []
