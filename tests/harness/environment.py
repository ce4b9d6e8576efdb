"""The tests' environment, in which nothing can find a real cluster, a cloud account or the developer's settings."""

import os

_NOWHERE = "/nonexistent/kubewake-tests"
_NO_HOME = "/nonexistent/kubewake-home"  # apart from the other, since as root a program may create its home
_KEY = {"KUBEWAKE_FINGERPRINT_KEY": "the key of every test"}  # or a key file would be made in the home folder
_AMBIENT = ("KUBEWAKE_", "KUBERNETES_", "KUBECONFIG", "AWS_", "HELM_")


def isolate(monkeypatch):
    for name in list(os.environ):
        if name.startswith(_AMBIENT):
            monkeypatch.delenv(name)
    # Unset, these would fall back to files in the home folder.
    for name in ("KUBECONFIG", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, _NOWHERE)
    for name, value in _KEY.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("no_proxy", "NO_PROXY"):
        if "127.0.0.1" not in os.environ.get(name, ""):
            monkeypatch.setenv(name, ",".join(filter(None, [os.environ.get(name), "127.0.0.1", "localhost"])))


def save_cpu(monkeypatch):
    """For every program that a test starts. Benchmarks leave these alone."""
    monkeypatch.setenv("GOMAXPROCS", "1")  # a lightly loaded Go program spends a quarter of its time waking threads
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")  # on a few rows, more threads only spin
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # no test needs the public authorities, which are slow to load


def child_environment(extra=None):
    """The test's environment plus `extra`, with no home folder. A value of None removes the variable."""
    merged = _KEY | os.environ | {"HOME": _NO_HOME} | (extra or {})
    return {name: str(value) for name, value in merged.items() if value is not None}
