"""Opens what a command reads: a lake, or files by way of a lake that is thrown away afterwards."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import kubewake
from kubewake.cli.import_files import import_for_command

if TYPE_CHECKING:
    from kubewake import Lake


@contextmanager
def lake_or_files(
    lake: str, paths: list[str] | None, cluster: str | None, namespace: str | None, captured_at: str | None
) -> Iterator["Lake"]:
    if not paths:
        yield kubewake.open(lake, cluster=cluster)
        return
    with tempfile.TemporaryDirectory(prefix="kubewake-") as folder:
        import_for_command(paths, folder, cluster=cluster, namespace=namespace, captured_at=captured_at)
        yield kubewake.open(folder)
