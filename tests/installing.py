"""Installs the working tree as a user would: from a git URL, with only the declared dependencies."""

import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

from tests.harness import ROOT
from tests.harness.environment import child_environment

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
MOVED = ("ingest", "analytics", "sql")
PACKAGED = ("kubewake", *MOVED)
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def run(*command, cwd, env=None):
    words, env = list(map(str, command)), child_environment(env)
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, env=env, timeout=300)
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


def repository_in(folder):
    """A git repository of the working tree's source, so that uncommitted work is tested too."""
    for pattern in ("pyproject.toml", "README.md", *(f"{name}/**/*" for name in PACKAGED)):
        for path in ROOT.glob(pattern):
            if path.is_file() and path == path.resolve() and "__pycache__" not in path.parts:
                (folder / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
                (folder / path.relative_to(ROOT)).write_bytes(path.read_bytes())
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments, cwd=folder)
    return folder


def install(folder):
    """Makes the virtual environment `env` in the folder."""
    venv.create(folder / "env")
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder / "env"}))
    source = f"git+{repository_in(folder / 'repository').as_uri()}"
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=folder)
    python = folder / "env/bin/python"
    [wheel] = folder.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *OFFLINE, wheel, cwd=folder)
    # Links stand in for a download, and leave out what only the extras bring, such as pyarrow.
    for name, file in installed_files(PROJECT["dependencies"]).items():
        if not (link := packages / name.parts[0]).exists():
            link.symlink_to(file.parents[len(name.parts) - 1] / name.parts[0])
