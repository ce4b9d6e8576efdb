"""Where the real programs that tests run are found, and what happens when one is missing."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SERVICES = ROOT / ".services"
CONDA_PREFIX = SERVICES / "conda"
KAFKA_JARS = SERVICES / "kafka"

HOW_TO_GET = {
    "chromium-headless-shell": "run `apt-get install chromium-headless-shell`, or link Chromium under that name",
    "java": "install Java 17 or later, such as `apt-get install default-jre-headless`",
    "micromamba": "install it as https://mamba.readthedocs.io describes",
    "mvn": "install Maven, such as `apt-get install maven`",
    "openssl": "install it with your package manager, such as `apt-get install openssl`",
}


def program(name):
    """The path of a program. Services come only from `.services`, so that their versions are the pinned ones."""
    from_the_system = name in HOW_TO_GET
    found = shutil.which(name, path=None if from_the_system else CONDA_PREFIX / "bin")
    if not found:
        unavailable(name, HOW_TO_GET.get(name, "install micromamba, then run `make test`, which fetches it"))
    return found


def kafka_classpath():
    if not any(KAFKA_JARS.glob("kafka_*.jar")):
        unavailable("Apache Kafka", "install Maven and Java 17 or later, then run `make test`, which fetches it")
    return f"{KAFKA_JARS}/*"


def unavailable(what, remedy):
    """Skips the test. In CI it fails instead, or a broken download would pass for a green build."""
    reason = f"{what} is missing: {remedy}"
    if in_ci():
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def in_ci():
    return os.environ.get("CI", "").lower() in ("true", "1")
