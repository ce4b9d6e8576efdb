"""The questions that the JSON API and the MCP tools share. Each takes its command's arguments."""

import time

import polars as pl

from kubewake.analytics.findings.explanation import Explanation
from kubewake.api.answers import Answers, NoData
from kubewake.api.results import Findings
from kubewake.api.status import Status
from kubewake.model.errors import NotFound

_STATUS_SECONDS = 5  # damage and quarantine change no data file's name, so a status also expires


def findings(
    answers: Answers,
    *,
    since: str | None = None,
    until: str | None = None,
    at: str | None = None,
    cluster: str | None = None,
    namespace: str | None = None,
) -> Findings:
    """Raises if there is no data to judge, since an empty list would be read as an all-clear."""
    found = answers.findings(since=since, until=until, at=at, cluster=cluster, namespace=namespace).findings
    if found.coverage:
        check_namespace(answers, found, namespace, cluster)
        return found
    if (since or until or at) and answers.lake().clusters:
        raise NotFound(f"{answers.path} holds no data for that time, so there is nothing to judge")
    raise NoData(f"{answers.path} holds no data yet, so there is nothing to judge")


def check_namespace(
    answers: Answers, found: Findings, namespace: str | None, cluster: str | None, patience: float | None = None
) -> None:
    """Raises for a mistyped namespace, which would otherwise look healthy."""
    if namespace and found.coverage and not found and not found.watching:
        subject = f"namespace/{namespace}"
        answers.cached_within(patience, subject, lambda lake: lake.resolve(subject), cluster)


def explain(
    answers: Answers, subject: str, *, at: str | None = None, cluster: str | None = None, namespace: str | None = None
) -> Explanation:
    subject = _full_name(answers, subject, namespace, cluster)
    named = answers.subject(subject)
    return answers.cached(("explain", subject, at), lambda lake: lake.explain(named, at=at or None), cluster)


def timeline(
    answers: Answers,
    subject: str,
    *,
    since: str | None = None,
    until: str | None = None,
    fold: bool = True,
    cluster: str | None = None,
    namespace: str | None = None,
) -> pl.DataFrame:
    subject = _full_name(answers, subject, namespace, cluster)
    named = answers.subject(subject)
    return answers.cached(
        ("timeline", subject, since, until, fold),
        lambda lake: lake.timeline(named, since=since or None, until=until or None, fold=fold),
        cluster,
    )


def changes(
    answers: Answers,
    subject: str | None = None,
    *,
    since: str | None = None,
    until: str | None = None,
    by: str | None = None,
    cluster: str | None = None,
    namespace: str | None = None,
) -> pl.DataFrame:
    subject = _full_name(answers, subject, namespace, cluster) if subject else namespace and f"namespace/{namespace}"
    named = answers.subject(subject) if subject else None
    return answers.cached(
        ("changes", subject, since, until, by),
        lambda lake: lake.changes(named, since=since or None, until=until or None, by=by),
        cluster,
    )


def status(answers: Answers, *, since: str | None = None, cluster: str | None = None) -> Status:
    key = "status", since, time.monotonic() // _STATUS_SECONDS
    return answers.cached(key, lambda lake: lake.status(since=since), cluster)


def _full_name(answers: Answers, subject: str, namespace: str | None, cluster: str | None) -> str:
    key = "resolve", subject, namespace
    return answers.cached(key, lambda lake: lake.resolve(subject, namespace=namespace or None), cluster)
