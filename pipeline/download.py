"""Stage `download`: fetch and verify the pinned files, unless the data is embedded or local."""

from fedloom import layout
from fedloom.data.catalogue import DATASETS
from fedloom.data.downloading import download
from fedloom.data.location import resolve_source
from fedloom.files import read_plan
from fedloom.settings.data import DataSettings


def main() -> None:
    data = DataSettings(**read_plan("download")["settings"]["data"])
    layout.DOWNLOADS.mkdir(parents=True, exist_ok=True)
    if resolve_source(data) is None and DATASETS[data.name].pinned:
        download(data.name, layout.DOWNLOADS)
    else:
        note = f"Nothing to download: {data.name} is read where it is\n"
        (layout.DOWNLOADS / "README.txt").write_text(note, encoding="utf-8", newline="\n")
        print(note, end="")
