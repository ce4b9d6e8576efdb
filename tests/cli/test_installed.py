"""The package as users get it: a file left out of it, or an import that only developers have, shows only here."""

import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
import urllib3
import yaml
from packaging.requirements import Requirement

from tests.harness import ROOT, wait_for
from tests.harness.environment import child_environment
from tests.harness.processes import Process
from tests.services.helpers import Probes

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
MOVED = ("ingest", "analytics", "sql")
PACKAGED = ("kubewake", *MOVED)
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, env=child_environment())
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed_files(requirements):
    """The files of these requirements and of all that they bring, by their path below site-packages."""
    wanted, seen, files = list(map(Requirement, requirements)), set(), {}
    wanted = [each for each in wanted if not each.marker or each.marker.evaluate()]
    while wanted:
        if str(requirement := wanted.pop()) not in seen:
            seen.add(str(requirement))
            found = distribution(requirement.name)
            files |= {Path(file): Path(file.locate()) for file in found.files if file.parts[0] != ".."}
            for each in map(Requirement, found.requires or ()):
                if not each.marker or any(each.marker.evaluate({"extra": name}) for name in ("", *requirement.extras)):
                    wanted.append(each)
    return files


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree's source, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for pattern in ("pyproject.toml", "README.md", *(f"{name}/**/*" for name in PACKAGED)):
        for path in ROOT.glob(pattern):
            if path.is_file() and path == path.resolve() and "__pycache__" not in path.parts:
                (folder / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
                (folder / path.relative_to(ROOT)).write_bytes(path.read_bytes())
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments, cwd=folder)
    return folder


def test_a_wheel_has_every_file_once_even_from_a_tree_with_the_developers_links(repository, tmp_path):
    for name in MOVED:
        (repository / "kubewake" / name).symlink_to(f"../{name}")

    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, repository, cwd=tmp_path)

    [wheel] = tmp_path.glob("*.whl")
    tracked = run("git", "ls-files", *PACKAGED, cwd=repository).split()
    expected = [name if name.startswith("kubewake/") else f"kubewake/{name}" for name in tracked]
    assert sorted(name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name) == sorted(expected)


def test_demo_and_serve_work_from_a_git_url_with_only_the_declared_dependencies(repository, tmp_path):
    venv.create(tmp_path / "env")
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    source = f"git+{repository.as_uri()}"
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=tmp_path)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/kubewake"
    [wheel] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *OFFLINE, wheel, cwd=tmp_path)
    # Links stand in for a download, and leave out what only the extras bring, such as pyarrow.
    for name, file in installed_files(PROJECT["dependencies"]).items():
        if not (link := packages / name.parts[0]).exists():
            link.symlink_to(file.parents[len(name.parts) - 1] / name.parts[0])

    assert "CRITICAL storm" in run(command, "demo", cwd=tmp_path)
    assert run(command, "--version", cwd=tmp_path) == f"kubewake {PROJECT['version']}\n"
    run(command, "status", "--verify", "--lake=kubewake-demo", cwd=tmp_path)
    probes = Probes()
    serve = [command, "serve", "--lake=kubewake-demo", *probes.flags]
    with Process(serve, tmp_path / "serve.log", env=child_environment(), cwd=tmp_path) as server:
        wait_for(lambda: probes.get("/api/v1/status")[0] == 200, "the server", 60, alive=[server])
        reply = urllib3.request(
            "POST", f"http://{probes.address}/api/v1/sql", json={"query": "select max(cluster) as name from pods"}
        )
        assert reply.json() == [{"name": "demo"}]


def test_a_plain_install_takes_under_500_megabytes():
    files = installed_files([*PROJECT["dependencies"], "pip", "setuptools"]).values()
    own = 15e6  # kubewake, and the folders themselves
    assert own + sum(file.stat().st_blocks * 512 for file in files if file.exists()) < 500e6


def test_the_chart_and_its_image_have_the_packages_version():
    chart = yaml.safe_load((ROOT / "deploy/kubewake/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == PROJECT["version"]
