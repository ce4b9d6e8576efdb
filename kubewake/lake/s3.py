"""A lake in an S3 bucket. An upload is whole or absent, so it needs no rename."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kubewake.lake.store import Entry, StorageError, write_bytes
from kubewake.model.errors import InputError

_LEASE = "upkeep/lease"
_LEASE_SECONDS = 300


class S3Store:
    def __init__(self, url: str) -> None:
        try:
            import s3fs
        except ImportError:
            raise InputError(f"{url} needs the s3 extra: pip install '.[s3]' in kubewake's checkout") from None
        self.root = url.rstrip("/")
        self._path = self.root.removeprefix("s3://")
        if not self._path:
            raise InputError("an S3 lake needs a bucket: s3://bucket/prefix")
        # Other processes add files all the time, so a remembered listing would be wrong.
        self.filesystem = s3fs.S3FileSystem(use_listings_cache=False, default_cache_type="none")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # botocore's and aiohttp's share no narrower base
            raise StorageError(f"cannot use the lake {self.root}: {error}") from error

    def url(self, key: str) -> str:
        return f"{self.root}/{key}"

    def folders(self, prefix: str) -> list[str]:
        with self._errors():
            try:
                entries = self.filesystem.ls(self.url(prefix), detail=True)
            except FileNotFoundError:
                return []
        return sorted(entry["name"].rpartition("/")[2] for entry in entries if entry["type"] == "directory")

    def files(self, prefix: str) -> list[Entry]:
        with self._errors():
            found = self.filesystem.find(self.url(prefix), detail=True)
        return [
            Entry(name.removeprefix(f"{self._path}/"), entry["size"], entry["LastModified"].timestamp())
            for name, entry in sorted(found.items())
        ]

    def read(self, key: str) -> bytes | None:
        with self._errors():
            try:
                return bytes(self.filesystem.cat_file(self.url(key)))
            except FileNotFoundError:
                return None

    def scratch(self) -> Path:
        return Path(tempfile.gettempdir())

    def publish(self, staged: Path, key: str) -> None:
        with self._errors():
            self.filesystem.put_file(str(staged), self.url(key))

    def move(self, key: str, target: str) -> None:
        with self._errors():
            self.filesystem.cp_file(self.url(key), self.url(target))
        self.delete(key)

    def delete(self, key: str) -> None:
        with self._errors():
            self.filesystem.rm_file(self.url(key))

    @contextmanager
    def upkeep_turn(self) -> Iterator[bool]:
        if any(time.time() - lease.modified < _LEASE_SECONDS for lease in self.files("upkeep")):
            yield False
            return
        write_bytes(self, _LEASE, b"")
        try:
            yield True
        finally:
            self.delete(_LEASE)
