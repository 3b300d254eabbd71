"""Where the user's copy of a dataset is, and whether it has changed. `plan` imports this: keep it light."""

import hashlib
import os
from pathlib import Path

from fedloom.data.catalogue import DATASETS, how_to_supply
from fedloom.data.discovery import discover
from fedloom.errors import UserError
from fedloom.layout import workspace_root
from fedloom.settings.data import DataSettings


def _from_workspace(text: str) -> Path:
    # Unlike Path.expanduser, this leaves an unknown ~name as it is, to be reported as not found.
    return workspace_root() / os.path.expanduser(text)  # noqa: PTH111


def resolve_source(data: DataSettings) -> Path | None:
    """None if the dataset is embedded or is to be downloaded."""
    if data.name == "digits":
        return None
    if data.source:
        source = _from_workspace(data.source)
        if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises inside a locked folder)
            raise UserError(f"data.source: {source} does not exist. {how_to_supply(data.name)}")
        return source
    collection = os.environ.get("FEDLOOM_DATA")
    if collection and (source := _from_workspace(collection) / data.name).exists():
        return source
    if not DATASETS[data.name].pinned:
        raise UserError(f"data.source: {data.name} cannot be downloaded. {how_to_supply(data.name)}")
    return None


def source_fingerprint(data: DataSettings) -> str:
    """Reads no pixels. The change time catches a file replaced by one of the same size and date."""
    digest = hashlib.sha256(data.name.encode())
    if source := resolve_source(data):
        listing = discover(data.name, source)
        for file in listing.files:
            path = os.path.join(listing.root, file)  # noqa: PTH118 (there may be a million)
            try:
                status = os.stat(path)  # noqa: PTH116
            except OSError as error:
                raise UserError(f"data.source: cannot read {path}: {error.strerror}") from error
            digest.update(
                os.fsencode(f"\0{file}\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
            )
    return digest.hexdigest()
