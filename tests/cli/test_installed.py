"""The package as users get it: a file left out of it shows only here."""

import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.harness import ROOT

PACKAGED = ("kubewake", "ingest", "analytics", "sql")


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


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


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_works_when_installed_outside_the_checkout(repository, tmp_path, route):
    # The new environment borrows our dependencies by path, which does not bring along our editable install.
    venv.create(tmp_path / "env")
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, offline = tmp_path / "env/bin/python", ("--no-deps", "--no-index", "--no-build-isolation")
    source = f"git+{repository.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *offline, repository, cwd=tmp_path)
        [source] = tmp_path.glob("*.whl")
        tracked = run("git", "ls-files", *PACKAGED, cwd=repository).split()
        expected = {name if name.startswith("kubewake/") else f"kubewake/{name}" for name in tracked}
        assert {name for name in zipfile.ZipFile(source).namelist() if ".dist-info/" not in name} == expected

    run(python, "-m", "pip", "install", "--ignore-installed", *offline, source, cwd=tmp_path)

    assert "CRITICAL storm" in run(tmp_path / "env/bin/kubewake", "demo", cwd=tmp_path)
    assert run(python, "-c", "import kubewake.sql; print(kubewake.sql.__file__)", cwd=tmp_path).startswith(
        str(packages)
    )
