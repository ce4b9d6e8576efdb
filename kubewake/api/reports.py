"""Renders findings as a page or a post-mortem, from no more data than they were judged on."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kubewake.analytics.investigate.post_mortem import render_post_mortem
from kubewake.analytics.investigate.report import render_report
from kubewake.analytics.investigate.review.result import Review
from kubewake.api.results import Findings
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store
from kubewake.model.errors import InputError


def write_report(
    store: Store, extents: Sequence[Extent], path: str | os.PathLike[str], findings: Findings, review: Review | None
) -> Path:
    if not findings.coverage:
        raise InputError(f"{store.root} holds no data for that time, so there is nothing to report on")
    failed = {each.cluster: each.failed_detectors for each in findings.coverage}
    page = render_report(store, _judged(extents, findings), findings, failed, review)
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return Path(path)


def draft_post_mortem(store: Store, extents: Sequence[Extent], findings: Findings) -> str:
    """For the worst incident among the findings."""
    if not findings:
        raise InputError("there is no finding to write a post-mortem on")
    worst = findings.incidents()[0]
    for extent in _judged(extents, findings):
        if extent.cluster == worst.root.cluster:
            return render_post_mortem(store, extent, worst)
    raise InputError(f"{store.root} holds no data of {worst.root.cluster} for that time")


def _judged(extents: Sequence[Extent], findings: Findings) -> list[Extent]:
    return [
        replace(extent, start=each.since, end=each.until, gaps=each.gaps)
        for extent in extents
        for each in findings.coverage
        if each.cluster == extent.cluster
    ]
