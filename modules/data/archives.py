"""Reading tar archives in place. Nothing is ever unpacked."""

import tarfile
from collections.abc import Iterator
from pathlib import PurePosixPath

from fedloom.data.walking import is_clutter


def regular_files(archive: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Each file with its base name. A member that points outside marks the archive as tampered with."""
    for member in archive:
        path = PurePosixPath(member.name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"its member '{member.name}' lies outside the archive's folder")
        if not (member.isfile() or member.isdir()):
            raise ValueError(f"its member '{member.name}' is a link or a device")
        if member.isfile() and not any(map(is_clutter, path.parts)):
            yield path.name, member
    # tarfile takes a damaged or missing header for the end, which would drop the rest in silence.
    assert archive.fileobj is not None
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise ValueError(f"it is cut short or damaged at byte {archive.offset:,}")
