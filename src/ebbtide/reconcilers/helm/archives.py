"""This module checks a chart's archive before another program opens it, and unpacks one."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.framework.formats.wording import size

#: This is Helm's own limit.
LARGEST_UNPACKED = 100 * 2**20
MOST_MEMBERS = 10_000


class _Limited(gzip.GzipFile):
    """This stream limits what tarfile reads, which would load a header of any length."""

    def read(self, count: int | None = -1) -> bytes:
        data = super().read(count)
        if self.tell() > LARGEST_UNPACKED:
            raise Unreadable(f"unpacks to more than {size(LARGEST_UNPACKED)}")
        return data


def check(file: Path) -> list[PurePosixPath]:
    """Return the paths in an archive, or raise `Unreadable` if it is unsafe. This blocks."""
    paths = []
    with _opened(file) as (stream, archive):
        for member in archive:
            paths.append(_inside(member))
            if len(paths) > MOST_MEMBERS:
                raise Unreadable(f"holds more than {MOST_MEMBERS:,} files")
        while stream.read(2**20):  # The checksum comes last.
            pass
    return paths


def unpack(file: Path, folder: Path) -> None:
    """Unpack an archive into a folder, or raise `Unreadable` if it is unsafe. This blocks."""
    check(file)
    with _opened(file) as (_, archive):
        for member in archive:
            if content := archive.extractfile(member):
                (target := folder / _inside(member)).parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.read())


def find(file: Path, name: str, limit: int) -> Iterator[bytes]:
    """Yield each file of that name, in packed subcharts too, or raise `Unreadable`. This blocks."""
    charts: list[Path | bytes] = [file]
    unpacked = 0
    while charts:
        with _opened(charts.pop()) as (stream, archive):
            for member in archive:
                path, content = _inside(member), archive.extractfile(member)
                if content and path.name == name:
                    if member.size > limit:
                        raise Unreadable(f"holds a {name} of more than {size(limit)}")
                    yield content.read()
                elif content and path.parent.name == "charts" and path.name.endswith(".tgz"):
                    charts.append(content.read())
            if (unpacked := unpacked + stream.tell()) > LARGEST_UNPACKED:
                raise Unreadable(f"unpacks to more than {size(LARGEST_UNPACKED)}")


@contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[_Limited, tarfile.TarFile]]:
    try:
        with (
            source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as packed,
            _Limited(fileobj=packed) as stream,
            tarfile.open(fileobj=stream, mode="r|") as archive,
        ):
            yield stream, archive
    except EOFError:
        raise Unreadable("is truncated") from None
    except (gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise Unreadable(f"is truncated, or is no gzipped tar archive ({error})") from None
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None


def read(file: Path, path: PurePosixPath, limit: int) -> bytes:
    """Return one file of an archive that has been checked. This blocks."""
    # In stream mode, some versions of Python trip over the extra field that Helm adds.
    with tarfile.open(file, "r:gz") as archive:
        member = next(member for member in archive if _inside(member) == path)
        if member.size > limit or (stream := archive.extractfile(member)) is None:
            raise Unreadable(f"holds {path}, which is not a file of at most {size(limit)}")
        return stream.read()


def _inside(member: tarfile.TarInfo) -> PurePosixPath:
    """Return a member's path, or raise `Unreadable` if it is a link or leaves its folder."""
    path, name = PurePosixPath(member.name.replace("\\", "/")), repr(member.name[:200])
    if path.is_absolute() or ".." in path.parts:
        raise Unreadable(f"holds {name}, which escapes its folder")
    if not (member.isfile() or member.isdir()):
        raise Unreadable(f"holds {name}, which is a link or a device")
    return path
