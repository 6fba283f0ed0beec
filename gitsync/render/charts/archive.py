"""Chart archives, unpacked and packed in memory."""

import gzip
import io
import posixpath
import tarfile
import zlib
from collections.abc import Mapping

from gitsync.model.errors import GitsyncError

CHART_BYTES = 100 * 1024 * 1024  # Helm's own limit
CHART_FILES = 20_000


def unpack(archive: bytes, name: str, room: int = CHART_BYTES) -> dict[str, bytes]:
    """The files below the archive's one top folder."""
    files: dict[str, bytes] = {}
    try:
        # Inflated first and within a bound, since tarfile reads a header of any size.
        with gzip.GzipFile(fileobj=io.BytesIO(archive)) as compressed:
            plain = compressed.read(max(room, 0) + 1)
        if len(plain) > room:
            raise GitsyncError(f"{name} unpacks to more than {CHART_BYTES >> 20} MiB")
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as tar:
            for count, member in enumerate(tar):
                if count > CHART_FILES:
                    raise GitsyncError(f"{name} holds more than {CHART_FILES:,} files")
                if member.isdir():
                    continue
                path = posixpath.normpath(member.name.replace("\\", "/").partition("/")[2])
                if not member.isreg() or member.issparse() or path.startswith(("/", "../")) or path in (".", ".."):
                    raise GitsyncError(f"{name} holds a link, or a path outside the chart")
                files[path] = plain[member.offset_data : member.offset_data + member.size]
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        raise GitsyncError(f"{name} is not a chart archive") from None
    return files


def pack(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for path in sorted(files):
            member = tarfile.TarInfo(f"chart/{path}")
            member.size = len(files[path])
            tar.addfile(member, io.BytesIO(files[path]))
    return buffer.getvalue()
