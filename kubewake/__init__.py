"""Records what happens in Kubernetes clusters, and says what went wrong, why, and what to change.

The names in `__all__` are the public API, and every later release keeps them working. Submodules are internal.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubewake.analytics.findings.explanation import Explanation
    from kubewake.analytics.findings.finding import Finding
    from kubewake.analytics.findings.incidents import Incident
    from kubewake.analytics.findings.trigger import Trigger
    from kubewake.analytics.findings.whatif import WhatIf
    from kubewake.analytics.investigate.object_state import ObjectState
    from kubewake.analytics.investigate.review.result import Review
    from kubewake.api.compaction import CompactionSummary, compact
    from kubewake.api.history import History
    from kubewake.api.importing import import_files, open_files
    from kubewake.api.lake import Lake
    from kubewake.api.messages import MessageExplanation, explain_text
    from kubewake.api.queries import Query
    from kubewake.api.results import Findings
    from kubewake.api.session import Session
    from kubewake.api.status import Status
    from kubewake.ingest.importers import ImportSummary
    from kubewake.lake.streams import Gap
    from kubewake.model.errors import KubewakeError
    from kubewake.service.live import open_cluster
    from kubewake.service.live_listing import ClusterSummary

__all__ = [
    "ClusterSummary",
    "CompactionSummary",
    "Explanation",
    "Finding",
    "Findings",
    "Gap",
    "History",
    "ImportSummary",
    "Incident",
    "KubewakeError",
    "Lake",
    "MessageExplanation",
    "ObjectState",
    "Query",
    "Review",
    "Session",
    "Status",
    "Trigger",
    "WhatIf",
    "compact",
    "demo",
    "explain_text",
    "import_files",
    "open",
    "open_cluster",
    "open_files",
]

# Each name's module is imported on first use, so that the command line starts without polars and DuckDB.
_MODULES = {
    "ClusterSummary": "kubewake.service.live_listing",
    "CompactionSummary": "kubewake.api.compaction",
    "Explanation": "kubewake.analytics.findings.explanation",
    "Finding": "kubewake.analytics.findings.finding",
    "Trigger": "kubewake.analytics.findings.trigger",
    "WhatIf": "kubewake.analytics.findings.whatif",
    "Findings": "kubewake.api.results",
    "Gap": "kubewake.lake.streams",
    "History": "kubewake.api.history",
    "ObjectState": "kubewake.analytics.investigate.object_state",
    "ImportSummary": "kubewake.ingest.importers",
    "Incident": "kubewake.analytics.findings.incidents",
    "KubewakeError": "kubewake.model.errors",
    "Lake": "kubewake.api.lake",
    "MessageExplanation": "kubewake.api.messages",
    "Query": "kubewake.api.queries",
    "Review": "kubewake.analytics.investigate.review.result",
    "Session": "kubewake.api.session",
    "Status": "kubewake.api.status",
    "compact": "kubewake.api.compaction",
    "explain_text": "kubewake.api.messages",
    "import_files": "kubewake.api.importing",
    "open_cluster": "kubewake.service.live",
    "open_files": "kubewake.api.importing",
}


def open(path: str | os.PathLike[str] = "lake", *, cluster: str | None = None) -> "Lake":  # noqa: A001
    """Opens the lake in a folder or at `s3://bucket/prefix` for reading: all its clusters, or one."""
    from kubewake.api.lake import Lake

    return Lake(path, cluster)


def demo(path: str | os.PathLike[str] = "kubewake-demo") -> "Lake":
    """Opens a lake of the bundled recording of incidents, which the first call makes in this folder."""
    from kubewake.api.demo import demo_lake

    return demo_lake(path)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kubewake' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
