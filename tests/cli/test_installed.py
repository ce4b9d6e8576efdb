"""The package as users get it: a file left out of it, or an import that only developers have, shows only here."""

import compileall
import shutil
import sys
import zipfile
from importlib.util import cache_from_source
from pathlib import Path

import urllib3
import yaml

from tests.harness import ROOT, wait_for
from tests.harness.environment import child_environment
from tests.harness.processes import Process
from tests.installing import MOVED, OFFLINE, PACKAGED, PROJECT, installed_files, repository_in, run
from tests.services.helpers import Probes


def test_a_wheel_has_every_file_once_even_from_a_tree_with_the_developers_links(tmp_path):
    repository = repository_in(tmp_path / "repository")
    for name in MOVED:
        (repository / "kubewake" / name).symlink_to(f"../{name}")

    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, repository, cwd=tmp_path)

    [wheel] = tmp_path.glob("*.whl")
    tracked = run("git", "ls-files", *PACKAGED, cwd=repository).split()
    expected = [name if name.startswith("kubewake/") else f"kubewake/{name}" for name in tracked]
    assert sorted(name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name) == sorted(expected)


def test_demo_and_serve_work_from_a_git_url_with_only_the_declared_dependencies(installed, demo_run, tmp_path):
    shutil.copytree(demo_run.folder, tmp_path, dirs_exist_ok=True)

    assert "CRITICAL storm" in demo_run.output
    assert run(installed, "--version", cwd=tmp_path) == f"kubewake {PROJECT['version']}\n"
    run(installed, "status", "--verify", "--lake=kubewake-demo", cwd=tmp_path)
    probes = Probes()
    serve = [installed, "serve", "--lake=kubewake-demo", *probes.flags]
    with Process(serve, tmp_path / "serve.log", env=child_environment(), cwd=tmp_path) as server:
        wait_for(lambda: probes.get("/api/v1/status")[0] == 200, "the server", 60, alive=[server])
        reply = urllib3.request(
            "POST", f"http://{probes.address}/api/v1/sql", json={"query": "select max(cluster) as name from pods"}
        )
        assert reply.json() == [{"name": "demo"}]


def test_a_plain_install_takes_under_500_megabytes():
    files = set(installed_files([*PROJECT["dependencies"], "pip", "setuptools"]).values())
    for source in [file for file in files if file.suffix == ".py"]:  # pip compiles them all, and uv none
        compileall.compile_file(source, quiet=2)
        files.add(Path(cache_from_source(source)))
    own = 15e6  # kubewake, and the folders themselves
    assert own + sum(file.stat().st_blocks * 512 for file in files if file.exists()) < 500e6


def test_the_chart_and_its_image_have_the_packages_version():
    chart = yaml.safe_load((ROOT / "deploy/kubewake/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == PROJECT["version"]
