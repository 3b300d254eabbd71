"""Fetching a dataset's pinned files from the Hugging Face Hub, or from the mirror in `HF_ENDPOINT`."""

import hashlib
import os
import shutil
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from fedloom.data.catalogue import DATASETS, how_to_supply
from fedloom.errors import UserError

_TIMEOUT_SECONDS = 30


def _fetch(url: str, sha256: str, target: Path) -> None:
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, target.open("wb") as file:
        announced = response.length
        with tqdm.wrapattr(file, "write", total=announced, desc=target.stem, disable=None) as counted:
            shutil.copyfileobj(response, counted)
        received = file.tell()
    if announced is not None and received < announced:
        raise ValueError(f"the transfer ended after {received:,} of {announced:,} bytes")
    with target.open("rb") as file:
        if file.read(4) != b"PAR1":
            raise ValueError(
                "the server sent something other than parquet, such as an HTML error or login page"
            )
        file.seek(0)
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != sha256:
        raise ValueError(f"its SHA-256 checksum is {found}, not the pinned {sha256}")


def download(name: str, folder: Path) -> None:
    """A file gets its name only once its hash is right."""
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    for pinned in DATASETS[name].pinned:
        url, target = f"{endpoint}/{pinned.path}", folder / Path(pinned.path).name
        partial = target.with_suffix(".partial")
        try:
            _fetch(url, pinned.sha256, partial)
            partial.replace(target)
        except (OSError, HTTPException, ValueError) as error:
            raise UserError(
                f"Could not download {url}: {error}. Try again, or use a local copy. {how_to_supply(name)}"
            ) from error
        finally:
            partial.unlink(missing_ok=True)
