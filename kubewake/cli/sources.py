"""Opens what a command reads: a lake, or files by way of a lake that is thrown away afterwards."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import kubewake
from kubewake.cli.import_files import import_for_command
from kubewake.model.errors import InputError

if TYPE_CHECKING:
    from kubewake import Lake


@contextmanager
def lake_or_files(
    lake: str, paths: list[str] | None, cluster: str | None, namespace: str | None, captured_at: str | None
) -> Iterator["Lake"]:
    if not paths:
        yield kubewake.open(lake, cluster=cluster)
        return
    from kubewake.lake.layout import MARKER

    for path in paths:
        if Path(path, MARKER).is_file():
            raise InputError(f"{path} is a lake; name it with --lake")
    with tempfile.TemporaryDirectory(prefix="kubewake-") as folder:
        import_for_command(paths, folder, cluster=cluster, namespace=namespace, captured_at=captured_at)
        yield kubewake.open(folder)
