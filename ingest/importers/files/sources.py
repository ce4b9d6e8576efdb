"""Paths to the plain files in them: folders are walked, and gzip, zstd, tar and zip are recognised and opened."""

import gzip
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from kubewake.ingest.importers import limits
from kubewake.ingest.importers.files.streams import Stream, damage_reported, zstd
from kubewake.ingest.importers.limits import Bomb, Unreadable
from kubewake.lake.layout import MARKER
from kubewake.model.errors import InputError
from kubewake.model.times import now

STDIN = "-"
_PACKED_BYTES_AT_ONCE = 8 * 2**10
_HEAD_BYTES = 512
_UNSUPPORTED = {b"\xfd7zXZ\x00": "xz", b"BZh91AY": "bzip2", b"7z\xbc\xaf\x27\x1c": "7-Zip", b"Rar!\x1a": "RAR"}


@dataclass(frozen=True)
class Source:
    name: str
    modified: datetime
    stream: Stream
    named: bool  # by the user, as against found in a folder or an archive


def size_of(path: str) -> int | None:
    """The bytes that reading this path will take, where that is known. Raises InputError if it is not there."""
    if path == STDIN:
        return None
    try:
        if Path(path).is_dir():
            return sum(file.stat().st_size for file in _files_below(Path(path)))
        return Path(path).stat().st_size or None
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None


def sources(path: str, advance: Callable[[int], None]) -> Iterator[Source]:
    """Each source must be read before the next is asked for. `advance` is told of the bytes taken from the path."""
    if path == STDIN:
        yield from _Unwrapper(advance).open("stdin", sys.stdin.buffer, named=True)
        return
    named = not Path(path).is_dir()
    for file in [Path(path)] if named else _files_below(Path(path)):
        with ExitStack() as stack:
            try:
                opened = stack.enter_context(file.open("rb"))
            except OSError as error:
                if named:
                    raise InputError(f"cannot read {file}: {error.strerror}") from None
                yield _failed(str(file), Unreadable(error.strerror), named)
            else:
                yield from _Unwrapper(advance).open(str(file), opened, named)


def _files_below(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        if MARKER in names:  # `kubewake import .` has its own lake below it
            folders.clear()
            continue
        folders[:] = sorted(set(folders) - {".git"})
        # A pipe or a device could block for ever.
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


class _Unwrapper:
    """Opens one file, and keeps count of how far it expands."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance = advance
        self._packed = self._unpacked = 0

    def open(self, name: str, file: IO[bytes], named: bool) -> Iterator[Source]:
        seekable = file.seekable()
        modified = _time(os.fstat(file.fileno()).st_mtime) if seekable and name != "stdin" else now()
        source = Source(name, modified, Stream(file.read, self._count_packed), named)
        yield from self._unwrap(source, 0, file if seekable else None)

    def _count_packed(self, size: int) -> None:
        self._packed += size
        self._advance(size)

    def _count_unpacked(self, size: int) -> None:
        self._unpacked += size
        if self._exploded():
            raise Bomb(f"it expands more than {limits.EXPANSION} times, which no real dump does")

    def _exploded(self) -> bool:
        return self._unpacked > max(limits.FREE_EXPANSION_BYTES, limits.EXPANSION * self._packed)

    def _unwrap(self, source: Source, depth: int, file: IO[bytes] | None = None) -> Iterator[Source]:
        try:
            with damage_reported():
                contents = self._contents(source, file)
                if contents is None:
                    yield source
                    return
                if depth == limits.WRAPPINGS:
                    raise Unreadable(f"it is packed more than {limits.WRAPPINGS} layers deep")
                for inner in contents:
                    yield from self._unwrap(inner, depth + 1)
                    if self._exploded():
                        return
        except Unreadable as error:
            yield _failed(source.name, error, source.named)

    def _contents(self, source: Source, file: IO[bytes] | None) -> Iterator[Source] | None:
        stream: Any = source.stream
        head = stream.peek(_HEAD_BYTES)
        # What a decompressor reads ahead counts as packed, and newer Pythons would read 128 KiB.
        packed: Any = Stream(lambda size: stream.read(min(size, _PACKED_BYTES_AT_ONCE)))
        if head.startswith(b"\x1f\x8b"):
            # Unlike `read`, `read1` hands over all that came before a cut.
            return iter([replace(source, stream=Stream(gzip.GzipFile(fileobj=packed).read1, self._count_unpacked))])
        if head.startswith(b"\x28\xb5\x2f\xfd") or head[1:4] == b"\x2a\x4d\x18":
            return iter([replace(source, stream=Stream(zstd.ZstdFile(packed).read1, self._count_unpacked))])
        if head.startswith(b"PK\x03\x04"):
            return self._zip_members(source, file)
        if head[257:263] in (b"ustar\x00", b"ustar "):
            return self._tar_members(source)
        for magic, name in _UNSUPPORTED.items():
            if head.startswith(magic):
                raise Unreadable(f"it is packed with {name}; unpack it first")
        return None

    def _tar_members(self, source: Source) -> Iterator[Source]:
        with tarfile.open(fileobj=source.stream, mode="r|", tarinfo=_SmallHeader) as archive:
            for member in archive:
                # A sparse member can claim any size, and holds no dump.
                if member.isfile() and not member.issparse() and (file := archive.extractfile(member)):
                    yield Source(f"{source.name}/{member.name}", _time(member.mtime), Stream(file.read), named=False)

    def _zip_members(self, source: Source, file: IO[bytes] | None) -> Iterator[Source]:
        with ExitStack() as stack:
            on_disk = file is not None
            if file is None:  # a zip's index is at its end
                file = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(source.stream, file)
            with damage_reported(ValueError, NotImplementedError):
                archive = stack.enter_context(zipfile.ZipFile(file))
            if on_disk:
                self._packed = os.fstat(file.fileno()).st_size
            for member in archive.infolist():
                if member.filename.endswith("/"):
                    continue
                name = f"{source.name}/{member.filename}"
                if member.flag_bits & 1:
                    yield _failed(name, Unreadable("it is encrypted; unpack it first"), named=False)
                    continue
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    yield _failed(name, Unreadable("it is packed by a rare method; unpack it first"), named=False)
                    continue
                with damage_reported(ValueError, NotImplementedError):
                    opened = archive.open(member)
                with opened:
                    # A zip's own times have no zone, so the archive's time stands in.
                    yield Source(name, source.modified, Stream(opened.read, self._count_unpacked), named=False)
                self._advance(member.compress_size if on_disk else 0)


class _SmallHeader(tarfile.TarInfo):
    """tarfile reads a long name or a pax header into memory whole, whatever size it claims."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Any:
        header = super().frombuf(buf, encoding, errors)
        if header.size < 0 or (header.type in b"LKxgX" and header.size > 2**20):
            raise Unreadable("it is damaged: a tar header has an impossible size")
        return header


def _failed(name: str, error: Unreadable, named: bool) -> Source:
    """A source that fails when it is read, so that every fault takes one path."""

    def read(size: int) -> bytes:
        raise error

    return Source(name, now(), Stream(read), named)


def _time(seconds: float) -> datetime:
    """Reproducible archives zero their times."""
    return datetime.fromtimestamp(int(seconds), UTC) if 10**9 < seconds < 4 * 10**9 else now().replace(microsecond=0)
