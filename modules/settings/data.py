"""The `data` and `partition` sections."""

from typing import Annotated

from pydantic import Field

from fedloom.settings.base import Count, Positive, PositiveCount, Section, one_of

MAX_CLIENTS = 100_000
MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 32, 256

# A local copy may be a subset, so these bound the size from above. Subsets of ImageNet also drop classes.
_MOST_IMAGES = {
    "digits": 1797,
    "cifar10": 60_000,
    "cifar100": 60_000,
    "femnist": 817_851,
    "imagenet64": 1_281_167,
}
_CLASS_COUNTS = {"digits": 10, "cifar10": 10, "cifar100": 100, "femnist": 62}
_DATASETS_WITH_OWNERS = ("femnist", "folder")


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
    image_size: Annotated[int, Field(ge=MIN_IMAGE_SIZE, le=MAX_IMAGE_SIZE)] | None = Field(
        None, description="With `folder`: side of the stored square images, 32 to 256. Null: 32"
    )
    folder_levels: Annotated[str, one_of("class", "client/class", "class/client")] | None = Field(
        None,
        description="With `folder`: what the folders above an image name, `class`, `client/class` or "
        "`class/client`. Null: `class` for one level and `client/class` for two",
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


def partition_conflicts(partition: PartitionSettings, images: int | None, classes: int | None) -> list[str]:
    """Why no such partition of so many images and classes exists. None stands for a count not yet known."""
    faults = []
    clients, held = partition.clients, partition.classes_per_client
    if partition.test_fraction + partition.validation_fraction >= 1:
        faults.append("partition.validation_fraction: its sum with test_fraction must be below 1")
    if partition.validation_fraction and partition.min_samples < 3:
        faults.append("partition.min_samples: must be at least 3 to give train, validation and test one each")
    if clients is None:
        if partition.scheme != "natural":
            faults.append("partition.clients: give a number; null goes only with `scheme: natural`")
        return faults
    if partition.unseen_clients >= clients:
        faults.append(f"partition.unseen_clients: must be below the {clients} clients, so that some train")
    if images is not None and clients * partition.min_samples > images:
        faults.append(
            f"partition.clients: {clients:,} clients x min_samples {partition.min_samples:,} need "
            f"{clients * partition.min_samples:,} images, and there are at most {images:,} "
            "(after any data.limit); lower clients or min_samples"
        )
    if partition.scheme == "pathological" and classes is not None:
        if held > classes:
            faults.append(f"partition.classes_per_client: must be at most the {classes} classes of the data")
        elif clients * held < classes:
            faults.append(
                f"partition.classes_per_client: {clients} clients x {held} cannot cover the {classes} "
                "classes; raise clients or classes_per_client"
            )
    return faults


def data_conflicts(data: DataSettings, partition: PartitionSettings) -> list[str]:
    """Faults between keys that show without reading the data, each as `key: what to change`."""
    faults = [
        f"data.{key}: only `name: folder` reads it; remove it"
        for key in ("image_size", "folder_levels")
        if data.name != "folder" and getattr(data, key) is not None
    ]
    if data.name == "digits" and data.source is not None:
        faults.append("data.source: digits is embedded and reads no source; set data.name, or make this null")
    if partition.scheme == "natural" and data.name not in _DATASETS_WITH_OWNERS:
        faults.append(
            f"partition.scheme: `natural` needs an owner for each image, and {data.name} has none; "
            "choose dirichlet, pathological or iid"
        )
    images = min(filter(None, (_MOST_IMAGES.get(data.name), data.limit)), default=None)
    return faults + partition_conflicts(partition, images, _CLASS_COUNTS.get(data.name))
