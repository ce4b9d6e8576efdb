"""Fixtures for every test. The workers of a run share a broker and an object store, and have a control plane each."""

import gc
import itertools
import os
import pickle
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

import kubewake
from tests import installing
from tests.harness import Broker, ControlPlane, Kubelet, ObjectStore, Process, program, start_kubewake
from tests.harness.environment import isolate, save_cpu
from tests.harness.planning import fewer_optimizers
from tests.harness.programs import in_ci
from tests.harness.sharing import filled_once, shared_services

_SHARED_SERVICES = {"control_plane", "broker", "object_store"}


def pytest_configure(config):
    # Before collection, since the Kubernetes client reads KUBECONFIG when it is imported.
    environment = pytest.MonkeyPatch()
    isolate(environment)
    save_cpu(environment)
    config.add_cleanup(environment.undo)
    gc.set_threshold(10_000, 10, 10)  # by default, importing the libraries alone sets off hundreds of collections


def pytest_xdist_auto_num_workers(config):
    """For 2 cores. Each worker imports everything, which pays only while the others wait for a service."""
    return 3 if config.option.markexpr == "not live" else 4


def pytest_collection_finish():
    gc.freeze()  # imported modules live to the end, so the garbage collector need not walk them again


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "live" in getattr(item, "fixturenames", ()):
            item.add_marker("live")
    # The longest files start services of their own, and go first. The detectors' never wait and are short, so they go
    # last, and no core idles.
    live = {item.path for item in items if item.get_closest_marker("live")}
    sharing = {item.path for item in items if _SHARED_SERVICES.intersection(getattr(item, "fixturenames", ()))}
    items.sort(key=lambda item: (item.path not in live, item.path in sharing, item.path.parent.name == "detectors"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.failed:
        logs = [(f"Log of {process.name}", process.tail(6)) for process in Process.running_or_recent]
        report.sections += [(title, text) for title, text in logs if text]
    if call.when == "teardown":
        Process.running_or_recent[:] = [process for process in Process.running_or_recent if process.running]
    return report


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    isolate(monkeypatch)


@pytest.fixture(scope="session", autouse=True)
def _no_catalog():
    """`kubewake.duckdb` takes longer to make than a test's whole lake. Commands still make it; so can a test."""
    with patch("kubewake.lake.create.refresh_catalog"), patch("kubewake.lake.upkeep.refresh_catalog"):
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_fsync():
    """Only a crash of the machine would lose a write, and a small lake has dozens of files to wait for."""
    with patch("os.fsync", lambda _: None):
        yield


@pytest.fixture(scope="session", autouse=True)
def _fewer_optimizers_outside_ci():
    """CI runs the plans that users get."""
    with nullcontext() if in_ci() else fewer_optimizers():
        yield


@pytest.fixture(autouse=True)
def _detectors_do_not_fail(request, monkeypatch):
    """The engine only notes a detector's bug, so a test that expects no finding would pass on one."""

    def fail(error):
        raise error

    if not request.node.get_closest_marker("detector_fails"):
        for module in ("scanning", "merging"):
            monkeypatch.setattr(f"kubewake.analytics.engine.{module}.describe_error", fail)


@pytest.fixture(scope="session")
def live():
    """Marks every test that depends on it as `live`. A fixture that starts a service of its own asks for it."""


@pytest.fixture(scope="session")
def _cluster_stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module", autouse=True)
def _stop_the_cluster_after_its_last_test(request, _cluster_stack):
    """The heartbeats of its nodes would take a tenth of a core until the end of the run."""
    remaining = itertools.dropwhile(lambda item: item.path != request.path, request.session.items)
    if not any("control_plane" in item.fixturenames for item in remaining):
        _cluster_stack.close()


@pytest.fixture(scope="session")
def control_plane(live, _cluster_stack):
    """Shared, so a test keeps to its own namespace and its own pool of nodes, and restarts nothing."""
    return _cluster_stack.enter_context(ControlPlane(audit=True, node_grace_seconds=12))


@pytest.fixture(scope="session")
def kubelet(control_plane, _cluster_stack):
    return _cluster_stack.enter_context(Kubelet(control_plane))


@pytest.fixture
def namespace(control_plane):
    """A new namespace on the shared control plane, deleted afterwards so that a storm ends with its test."""
    name = control_plane.namespace()
    yield name
    control_plane.api.delete("Namespace", name)


@pytest.fixture(scope="session")
def _folder_of_run(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def _share(live, _folder_of_run):
    with shared_services(_folder_of_run) as share:
        yield share


@pytest.fixture(scope="session")
def broker(_share):
    """Shared, so a test keeps to its own topics and groups."""
    return _share(Broker(secure=True))


@pytest.fixture(scope="session")
def object_store(_share):
    """Shared, so a test keeps to its own bucket or prefix."""
    return _share(ObjectStore())


@pytest.fixture(scope="session")
def chromium(live):
    """Without the toolbars, which cost more to start than our pages do."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)  # a busy machine can miss the default of 5 s
    return program("chromium-headless-shell")


@pytest.fixture
def service(tmp_path):
    """Starts `kubewake` commands in the background, and kills those that still run when the test ends."""
    started, numbers = [], itertools.count(1)

    def start(command, *arguments, **options):
        log = tmp_path / f"kubewake-{command}-{next(numbers)}.log"
        started.append(start_kubewake(command, *arguments, log=log, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture(scope="session")
def once_per_run(_folder_of_run):
    """`once_per_run(name, fill)` is a folder that one worker fills, by `fill(folder)`, and all workers only read."""
    return lambda name, fill: filled_once(_folder_of_run / name, fill)


@pytest.fixture(scope="session")
def installed(once_per_run):
    """The `kubewake` command as users get it."""
    return once_per_run("installed", installing.install) / "env/bin/kubewake"


class DemoRun(NamedTuple):
    folder: Path  # where the command ran
    output: str


@pytest.fixture(scope="session")
def demo_run(installed, once_per_run):
    """`kubewake demo`, whose report takes much longer than its lake. A test that only needs the lake uses `demo`."""

    def run(folder):
        (folder / "home").mkdir()
        env = {"KUBEWAKE_LAKE": "production", "COLUMNS": "100"}
        (folder / "output.txt").write_text(installing.run(installed, "demo", cwd=folder / "home", env=env))

    folder = once_per_run("demo-run", run)
    return DemoRun(folder / "home", (folder / "output.txt").read_text())


@pytest.fixture(scope="session")
def demo(once_per_run):
    return kubewake.open(once_per_run("demo", lambda folder: kubewake.demo(folder / "lake")) / "lake")


@pytest.fixture(scope="session")
def demo_findings(demo, once_per_run):
    folder = once_per_run("demo-findings", lambda folder: (folder / "pickle").write_bytes(pickle.dumps(demo.detect())))
    return pickle.loads((folder / "pickle").read_bytes())
