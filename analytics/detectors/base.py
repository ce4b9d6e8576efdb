"""What a detector is, and what it hands back from one window."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from kubewake.analytics.detectors.suspects import Suspect
from kubewake.analytics.diagnosis.result import Cause
from kubewake.analytics.findings.finding import Finding, Severity, Subject
from kubewake.analytics.findings.impact import Impact
from kubewake.analytics.findings.wording import Step
from kubewake.analytics.history.rows import Row, rows_of
from kubewake.analytics.history.window import Window

DEFAULT_NEEDS = ("Pod", "Node", "Event")
WORKLOAD = ["namespace", "workload_kind", "workload_name"]
_MOST_NODES = 20


class Reference(NamedTuple):
    """Names the subject of a finding within one cluster."""

    namespace: str | None
    kind: str
    name: str


class Outcome(NamedTuple):
    """How a run ended. If one of the detectors in `of` has found what held it up, that episode tells of the end too."""

    since: datetime  # when the run began
    at: datetime
    of: tuple[str, ...] = ()
    sentence: str = ""
    steps: Sequence[Step] = ()


def node_references(names: Iterable[str | None]) -> list[Reference]:
    """The first few distinct nodes. A link needs one, and a zone may have a thousand."""
    return [Reference(None, "Node", name) for name in islice(dict.fromkeys(filter(None, names)), _MOST_NODES)]


@dataclass(frozen=True, kw_only=True)
class Episode:
    """An incident as one window shows it. Episodes of one subject that touch are merged into one finding."""

    namespace: str | None
    subject: Subject
    started_at: datetime
    last_at: datetime  # when it ended, or when it was last observed
    ongoing: bool
    cause: str
    severity: Severity  # while it lasts; once it has ended nobody must act now, so critical becomes warning
    summary: str
    steps: Sequence[Step | str] = ()  # a string is an entry of `fix` as a user's detector wrote it
    evidence: dict[str, Any] = field(default_factory=dict)
    node: str | None = None
    outlook: str | None = None
    # The diagnosis blames these. A finding about one of them at the time is its cause; the first is preferred.
    follows: Sequence[Reference] = ()
    # It depends on these. A finding about one of them is its cause only if that one began first.
    may_follow: Sequence[Reference] = ()
    # Names a cause that has no finding of its own, such as a quota. Episodes that share it fold under the earliest.
    shared_cause: str = ""
    members: frozenset[str] = frozenset()  # the ids of what it counts; windows overlap, so these form a set
    # It is wrong at the end of the data, but may yet heal. It is listed under `watching`, and is no finding.
    too_young: bool = False
    # Its state is an error at any age, as ImagePullBackOff is. Where no later check will come, it is a warning at once.
    error_in_itself: bool = False
    # It is left out while another detector warns of one of these, as a stalled rollout is while its pods crash.
    symptom_of: frozenset[Reference] = frozenset()
    # If it is left out as a symptom, the episode that explains it gains its summary and takes over its steps.
    replaces_advice: bool = False
    outcome: Outcome | None = None
    alike: str = ""  # set by the engine: Tekton runs with the same value, cause and namespace are one finding
    runs: frozenset[str] = frozenset()  # set by the engine: the names of those runs
    # It counts as a warning of these too, besides its subject, as a webhook's outage does for the workloads it blocks.
    explains: frozenset[Reference] = frozenset()
    impact: Impact | None = None  # set by the engine
    peak_severity: Severity | None = None  # set by the engine, where impact decides the severity

    @property
    def reference(self) -> Reference:
        return Reference(self.namespace, *self.subject)


class Lead(NamedTuple):
    """What to tell someone who describes a detector's symptom and pastes no output."""

    words: str  # a regular expression for how people say it; every repetition in it is bounded
    symptom: str
    explanation: str
    command: str  # its output would settle the cause


@dataclass(frozen=True, kw_only=True)
class Detector:
    name: str
    find: Callable[[Window, Any], Iterable[Episode]]  # given the window and its thresholds
    suspects: Callable[[Finding], Iterable[Suspect]] | None = None  # the changes that could have triggered a finding
    runbook: str = ""
    causes: Sequence[Cause] = ()
    lead: Lead | None = None
    thresholds: type | None = None  # a msgspec Struct, whose fields have defaults and descriptions
    rejoin_within: timedelta = timedelta(0)  # a subject's episodes this close together are one incident
    finish: Callable[[Episode], Episode] | None = None  # adds what is known only after merging, such as totals
    # The kinds whose changes show that a finding is over. It stays open while one of them is not being recorded.
    needs: tuple[str, ...] = DEFAULT_NEEDS
    chart: Literal["lifelines", "churn", "placement", "timeline", "refusals"] = "lifelines"
    evidence_query: Path | None = None  # the report's query over the public views for the rows behind a finding
    evidence_needs_pods: bool = True  # if so, the report queries Events instead where the data has no pods
    explains_symptoms: bool = True  # False if its findings are about pods that work, such as where they run
    keeps_severity: bool = False  # its findings harm the cluster, whether or not their workload serves
    reports_waits: bool = False  # its findings are waits for a node, which have a chart of their own
    reports_node_outages: bool = False  # its findings about a Node can be the cause of what `follows` that node

    def cause(self, name: str) -> Cause | None:
        return next((cause for cause in self.causes if cause.name == name), None)


def number_episodes(intervals: pl.DataFrame, by: list[str], start: str, end: str, quiet: timedelta) -> pl.DataFrame:
    """Adds `episode`, which is the same for rows of one group whose intervals overlap or lie within `quiet`."""
    reach = pl.col(end).cum_max().shift().over(by)
    begins = reach.is_null() | (pl.col(start) > reach + quiet)
    return intervals.sort([*by, start, end], maintain_order=True).with_columns(episode=begins.cum_sum())


def episode_rows(shape: type[Row], numbered: pl.DataFrame) -> list[list[Row]]:
    """The rows of each episode, for the few that are left to explain."""
    episodes: dict[int, list[Row]] = {}
    for number, row in zip(numbered["episode"], rows_of(shape, numbered), strict=True):
        episodes.setdefault(number, []).append(row)
    return list(episodes.values())


def replayable_from(window: Window) -> datetime:
    """A dump dates old waits and placements too, but the pods and nodes that would explain them have gone."""
    return max(window.judged_from, window.extent.start - timedelta(hours=1))
