"""A lake in a local folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kubewake.lake.layout import MARKER
from kubewake.lake.store import Entry, storage_errors


class FolderStore:
    filesystem = None

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser().resolve()
        self.root = str(self._path)

    def url(self, key: str) -> str:
        return f"{self.root}/{key}"

    def folders(self, prefix: str) -> list[str]:
        return sorted(entry.name for entry in self._scan(prefix) if entry.is_dir())

    def files(self, prefix: str) -> list[Entry]:
        found = []
        for entry in self._scan(prefix):
            key = f"{prefix}/{entry.name}".lstrip("/")
            try:
                if entry.is_dir():
                    found += self.files(key)
                else:
                    found.append(Entry(key, entry.stat().st_size, entry.stat().st_mtime))
            except FileNotFoundError:
                continue  # swept since the folder was read
        return sorted(found)

    def _scan(self, prefix: str) -> list[os.DirEntry[str]]:
        with storage_errors(self.root):
            try:
                with os.scandir(self._path / prefix) as entries:
                    return list(entries)
            except (FileNotFoundError, NotADirectoryError):
                return []

    def read(self, key: str) -> bytes | None:
        with storage_errors(self.root):
            try:
                return (self._path / key).read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                return None

    def scratch(self) -> Path:
        # On the lake's own filesystem, so that publishing is a rename.
        with storage_errors(self.root):
            (self._path / "staging").mkdir(parents=True, exist_ok=True)
        return self._path / "staging"

    def publish(self, staged: Path, key: str) -> None:
        with storage_errors(self.root):
            _sync(staged)
            self._rename(staged, self._path / key)

    def move(self, key: str, target: str) -> None:
        with storage_errors(self.root):
            self._rename(self._path / key, self._path / target)

    def _rename(self, source: Path, target: Path) -> None:
        new_folders = [folder for folder in target.parents if not folder.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
        for folder in {target.parent, *(each.parent for each in new_folders)}:
            _sync(folder)

    def delete(self, key: str) -> None:
        path = self._path / key
        with storage_errors(self.root):
            path.unlink(missing_ok=True)
        if path.parent.name.startswith("day="):
            try:
                path.parent.rmdir()
            except OSError:
                return  # it still holds files

    @contextmanager
    def upkeep_turn(self) -> Iterator[bool]:
        import fcntl  # here, so that a lake can be read on Windows

        with storage_errors(self.root):
            descriptor = os.open(self._path / MARKER, os.O_RDWR)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                ours = True
            except OSError as error:
                ours = not isinstance(error, BlockingIOError)  # some network filesystems have no locks
            yield ours
        finally:
            os.close(descriptor)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
