"""Only kubewake's own files are read, moved or removed."""

import os
import shutil
from datetime import timedelta
from pathlib import Path

import duckdb
import pytest

import kubewake
from kubewake.cli.demo import _free_report_path
from kubewake.ingest.delivery import quarantine
from kubewake.lake import create, health, layout
from kubewake.lake.catalog import refresh_catalog
from kubewake.lake.create import check_state_folder, create_lake
from kubewake.lake.retention import Retention
from kubewake.lake.store import open_store
from kubewake.lake.upkeep import run_upkeep
from kubewake.model.errors import InputError
from tests.story import DAY, at


def plant(path, content=b"\xff\x00 not ours"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (0, 0))
    return path


@pytest.mark.parametrize(
    "name", ["plan.txt", ".env", "staging/notes.txt", "retired/old.txt", "pods/web.yaml", "kubewake.duckdb", "a/b/c"]
)
def test_someone_elses_folder_is_refused_before_anything_is_written(tmp_path, name):
    plant(tmp_path / name)
    before = sorted(tmp_path.rglob("*"))

    for use in (create_lake, kubewake.demo, lambda path: check_state_folder(open_store(path))):
        with pytest.raises(InputError, match=f"holds '{name.partition('/')[0]}"):
            use(tmp_path)

    assert sorted(tmp_path.rglob("*")) == before


def test_a_fresh_volume_a_half_made_lake_and_a_folder_of_positions_are_accepted(tmp_path):
    for name in ("lost+found/#12", ".DS_Store", "positions/prod-0123456789ab.json", f"staging/{'a' * 32}.tmp"):
        plant(tmp_path / name)
    check_state_folder(open_store(tmp_path))
    create_lake(tmp_path)
    (tmp_path / layout.MARKER).unlink()

    check_state_folder(create_lake(tmp_path))

    assert kubewake.open(tmp_path).clusters == []


def test_a_lake_that_another_writer_makes_and_fills_meanwhile_is_accepted(tmp_path, monkeypatch, four_days):
    look = create._foreign_entry

    def look_after_the_other_writer(store):
        monkeypatch.undo()
        four_days.watched(tmp_path, 60)
        return look(store)

    monkeypatch.setattr(create, "_foreign_entry", look_after_the_other_writer)

    assert layout.clusters(create_lake(tmp_path)) == ["default"]


def test_a_strangers_files_anywhere_in_a_lake_are_left_alone_and_change_no_answer(store, four_days, monkeypatch):
    lake, root = four_days.watched(store.root, 2 * DAY), Path(store.root)
    questions = ["select count(*) from _raw_pods", "select count(*) from pods", "select count(*) from pods_at(now())"]
    before = [lake.sql(question).item() for question in questions]
    ours = root / layout.data_files(store, ["pods"])[0].key
    folders = [path for path in root.rglob("*") if path.is_dir()]
    folders += [root / name for name in ("retired", "quarantine", "findings/cluster=default", "pods/cluster=a copy")]
    folders += [ours.parent.with_name(name) for name in ("day=2025-13-45", f"{ours.parent.name} copy")]
    names = (".DS_Store", "0.parquet", f"._{ours.name}", "2025-13-45.json", "a=b/inner.parquet", "dir.parquet/file")
    theirs = [plant(folder / name) for folder in set(folders) for name in names]
    theirs += [Path(shutil.copy(ours, ours.with_stem(f"{ours.stem} (1)")))]
    theirs += [plant(root / "retired/list.txt", str(ours.relative_to(root)).encode())]
    contents = [path.read_bytes() for path in theirs]
    links = {folder / name: to for folder in set(folders) for name, to in (("up", root), ("loop", "loop"))}
    links |= {ours.with_name("link.parquet"): ours, ours.with_name("dangling.parquet"): "nowhere"}
    for link, target in links.items():
        link.symlink_to(target)

    refresh_catalog(store)
    assert lake.clusters == ["default"]
    assert [lake.sql(question).item() for question in questions] == before
    with duckdb.connect(root / layout.CATALOG, read_only=True) as stock:
        assert [stock.sql(question).fetchall()[0][0] for question in questions[1:]] == before[1:]
    assert health.damaged_files(store, layout.data_files(store), verify=True) == {}

    monkeypatch.setattr(quarantine, "MOST_FILES", 1)
    quarantine.write_quarantine(store, [b"{}"])
    report = run_upkeep(store, Retention(timedelta(days=1)), now=at(2 * DAY), everything=True, grace=timedelta(0))

    assert (report.problems, report.files_expired > 0, ours.exists()) == ([], True, False)
    assert [path.read_bytes() for path in theirs] == contents
    assert all(link.is_symlink() for link in links)


def test_a_day_that_was_moved_to_another_disk_and_linked_is_still_read(store, four_days, tmp_path):
    four_days.watched(store.root, 60)
    before = layout.data_files(store)
    day = Path(store.root, before[0].key).parent
    day.symlink_to(day.rename(tmp_path / "elsewhere"))

    assert layout.data_files(store) == before


def test_a_stock_duckdb_client_gets_no_warning(store):
    refresh_catalog(store)
    with duckdb.connect(store.url(layout.CATALOG), read_only=True) as stock:
        views = [name for (name,) in stock.sql("select view_name from duckdb_views() where not internal").fetchall()]
        stock.execute("call enable_logging(level = 'warning')").fetchall()
        for source in [*views, "pods_at(now())", "nodes_at(now())"]:
            stock.sql(f"from {source}").fetchall()

        assert "pods" in views
        assert stock.sql("select message from duckdb_logs").fetchall() == []


def test_the_demo_overwrites_only_its_own_report(demo_run, tmp_path):
    page = plant(tmp_path / "report.html")
    assert _free_report_path(page) == tmp_path / "report-2.html"

    page.write_bytes((demo_run.folder / "kubewake-demo/report.html").read_bytes())
    assert _free_report_path(page) == page
