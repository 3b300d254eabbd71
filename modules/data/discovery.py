"""Which form a source has, and exactly which of its files preprocessing reads."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from fedloom.data.catalogue import how_to_supply
from fedloom.data.manifest import read_manifest
from fedloom.data.walking import is_image, walk
from fedloom.errors import UserError

WORDNET_ID = r"n\d{8}"
CLASS_MAP = "map_clsloc.txt"
CIFAR_BATCHES = {
    "cifar10": (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"),
    "cifar100": ("train", "test"),
}
_CIFAR_FOLDER = {"cifar10": "cifar-10-batches-py", "cifar100": "cifar-100-python"}
_CIFAR_ARCHIVE = {"cifar10": "cifar-10-python.tar.gz", "cifar100": "cifar-100-python.tar.gz"}
_IMAGENET_TAR = "ILSVRC2012_img_train.tar"
_IMAGENET_TRAIN_FOLDERS = ("ILSVRC/Data/CLS-LOC/train", "Data/CLS-LOC/train", "train")


class Form(Enum):
    PARQUET = auto()
    CIFAR_ARCHIVE = auto()
    CIFAR_BATCHES = auto()
    LEAF = auto()
    TAR_OF_TARS = auto()
    CLASS_TARS = auto()
    CLASS_FOLDERS = auto()
    DOWNSAMPLED = auto()
    USER_FOLDERS = auto()
    MANIFEST = auto()


@dataclass(frozen=True)
class Listing:
    """`files` start at `root`. `passed_over` are the user's files that are not images."""

    form: Form
    root: Path
    files: list[str]
    passed_over: tuple[str, ...] = ()


def _contents(source: Path) -> tuple[Path, list[str]]:
    return (source, list(walk(source))) if source.is_dir() else (source.parent, [source.name])


def _first_match(root: Path, files: list[str], patterns: dict[Form, str]) -> Listing | None:
    for form, pattern in patterns.items():
        if matching := list(filter(re.compile(pattern, re.IGNORECASE).search, files)):
            return Listing(form, root, matching)
    return None


def _cifar(name: str, source: Path) -> Listing | None:
    for folder in (source, source / _CIFAR_FOLDER[name]):
        if (folder / CIFAR_BATCHES[name][0]).is_file():
            return Listing(Form.CIFAR_BATCHES, folder, list(CIFAR_BATCHES[name]))
    archive = r"\.(tar|gz|tgz)$" if source.is_file() else f"^{_CIFAR_ARCHIVE[name]}$"
    return _first_match(*_contents(source), {Form.CIFAR_ARCHIVE: archive, Form.PARQUET: r"\.parquet$"})


def _femnist(source: Path) -> Listing | None:
    root, files = _contents(source)
    # LEAF leaves the whole dataset and its intermediate samples beside the split that the user made.
    final_split = _first_match(
        root, files, {Form.PARQUET: r"\.parquet$", Form.LEAF: r"(^|/)(train|test)/[^/]*\.json$"}
    )
    return final_split or _first_match(root, files, {Form.LEAF: r"\.json$"})


def _with_class_map(batches: Listing) -> Listing:
    for folder in (PurePosixPath(batches.files[0]).parent, PurePosixPath(), PurePosixPath("..")):
        if (batches.root / folder / CLASS_MAP).is_file():
            return Listing(batches.form, batches.root, [str(folder / CLASS_MAP), *batches.files])
    raise UserError(
        f"data.source: Downsampled ImageNet numbers its classes in the devkit's order; put {CLASS_MAP} from "
        f"https://github.com/PatrykChrabaszcz/Imagenet32_Scripts in {batches.root} to translate them"
    )


def _imagenet(source: Path) -> Listing | None:
    """Only the train split, the one part that every form holds with its labels."""
    if (source / _IMAGENET_TAR).is_file():
        source /= _IMAGENET_TAR
    source = next((source / name for name in _IMAGENET_TRAIN_FOLDERS if (source / name).is_dir()), source)
    root, files = _contents(source)
    in_class_folder = re.compile(f"{WORDNET_ID}/").match
    if images := [file for file in files if in_class_folder(file) and is_image(file)]:
        return Listing(Form.CLASS_FOLDERS, root, images)
    held_out = re.compile(r"(^|/)(val|validation|test)[-_./]")
    train_files = [file for file in files if not held_out.search(file)]
    patterns = {
        Form.CLASS_TARS: rf"^{WORDNET_ID}\.tar$",
        Form.DOWNSAMPLED: r"\.npz$",
        Form.PARQUET: r"\.parquet$",
    }
    if source.is_file():
        patterns[Form.TAR_OF_TARS] = r"\.tar$"
    listing = _first_match(root, train_files, patterns)
    return _with_class_map(listing) if listing and listing.form is Form.DOWNSAMPLED else listing


def _user_images(source: Path) -> Listing | None:
    if source.is_file():
        if source.suffix.lower() not in (".csv", ".tsv", ".txt"):
            return None
        return Listing(
            Form.MANIFEST, source.parent, [source.name, *(row.path for row in read_manifest(source))]
        )
    files = list(walk(source))
    images = list(filter(is_image, files))
    others = tuple(file for file in files if not is_image(file))
    return Listing(Form.USER_FOLDERS, source, images, others) if images else None


def discover(name: str, source: Path) -> Listing:
    finders = {"femnist": _femnist, "imagenet64": _imagenet, "folder": _user_images}
    listing = _cifar(name, source) if name in CIFAR_BATCHES else finders[name](source)
    if listing is None:
        raise UserError(f"data.source: found no {name} data in {source}. {how_to_supply(name)}")
    return listing
