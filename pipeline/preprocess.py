"""Stage `preprocess`: decode the source once, into the store that all runs share."""

import hashlib
import json

from fedloom import layout
from fedloom.data.catalogue import DATASETS
from fedloom.data.location import resolve_source
from fedloom.data.preprocessing import build_store
from fedloom.data.store import open_store, set_aside_private_images
from fedloom.files import read_plan
from fedloom.settings.data import DataSettings


def main() -> None:
    plan = read_plan("preprocess")
    data = DataSettings(**plan["settings"]["data"])
    location = resolve_source(data) or (layout.DOWNLOADS if DATASETS[data.name].pinned else None)
    key = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()[:16]
    build_store(data, location, layout.STORE, layout.scratch() / "preprocess", key)
    set_aside_private_images(layout.STORE, private=data.name in ("imagenet64", "folder"))

    store = open_store(layout.STORE)
    info = store.info
    print(f"{info.name}: {len(store.labels):,} images of {info.channels}x{info.size}x{info.size}")
    for kind, names in (("classes", info.classes), ("owners", store.owner_names)):
        if names:
            print(f"  {len(names):,} {kind}: {', '.join(map(repr, names[:5]))}{', ...' if names[5:] else ''}")
