import itertools
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from kubewake.ingest.importers import import_paths
from kubewake.lake.layout import data_files
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import connect
from kubewake.lake.store import open_store
from kubewake.model.tables import TABLES


class ScratchLake:
    def __init__(self, folder):
        self.store = open_store(folder / "lake")
        self._inputs = (folder / f"input-{number}" for number in itertools.count(1))

    def load(self, *inputs, **options):
        """Imports paths, or contents that it first saves under names that give no hint of their format."""
        return import_paths([self._saved(each) for each in inputs], self.store, **options)

    def _saved(self, content):
        if isinstance(content, Path):
            return content
        path = next(self._inputs)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def files(self, table):
        return data_files(self.store, [table])

    def query(self, sql):
        files = data_files(self.store, list(TABLES))
        with connect(self.store, files, views=False) as connection:
            LazyViews(connection, self.store, {file.cluster for file in files}).define_for(sql)
            return connection.execute(sql).fetchall()

    def rows(self, table, *columns):
        """The rows as they were written, duplicates included."""
        rows = [
            row | {"cluster": file.cluster}
            for file in self.files(table)
            for row in pq.ParquetFile(self.store.url(file.key)).read().to_pylist()
        ]
        return [tuple(row[column] for column in columns) for row in rows] if columns else rows


@pytest.fixture
def lake(tmp_path):
    return ScratchLake(tmp_path)
