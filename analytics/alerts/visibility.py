"""What data one evaluation had. A finding stays open while the kinds that it needs are not being recorded."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.detectors.base import DEFAULT_NEEDS
from kubewake.analytics.findings.finding import Finding
from kubewake.lake.extent import Extent
from kubewake.lake.layout import files_between
from kubewake.lake.reading import connect
from kubewake.lake.store import Store
from kubewake.lake.streams import Gap

Stream = tuple[str, str | None]  # a kind, and a namespace or None for all


@dataclass(frozen=True)
class Visibility:
    extent: Extent
    live: frozenset[Stream] | None  # those with a heartbeat at the extent's end; None where no watcher sends any
    failed_detectors: frozenset[str] = frozenset()

    def lacks_data_for(self, finding: Finding) -> bool:
        if finding.detector in self.failed_detectors:
            return True
        return self.live is not None and any(
            not {(kind, None), (kind, finding.namespace)} & self.live for kind in self._needed_kinds(finding)
        )

    def last_gap(self, finding: Finding, since: datetime, until: datetime) -> Gap | None:
        """The latest gap in the kinds that the finding needs, of those that touch that time."""
        kinds = self._needed_kinds(finding) or ["Event"]
        touching = [
            gap
            for gap in self.extent.gaps
            if gap.kind in (None, *kinds)
            and (None in (gap.namespace, finding.namespace) or gap.namespace == finding.namespace)
            and gap.since <= until
            and gap.until >= since
        ]
        return max(touching, key=lambda gap: gap.until, default=None)

    def _needed_kinds(self, finding: Finding) -> list[str]:
        """Only those that were ever recorded. Without its objects, a finding comes from Events."""

        def recorded(*kinds: str) -> list[str]:
            return [kind for kind in kinds if {None, finding.namespace} & self.extent.namespaces.get(kind, frozenset())]

        needs: tuple[str, ...] = DEFAULT_NEEDS
        if detector := DETECTORS.get(finding.detector):
            cause = detector.cause(finding.cause)
            needs = cause.needs if cause and cause.needs else detector.needs
        return recorded(*needs) or recorded("Event")


def live_streams(store: Store, cluster: str, at: datetime) -> frozenset[Stream]:
    files = files_between(store, cluster, (at - timedelta(days=1)).date(), tables=["coverage"])
    with connect(store, files, views=False) as connection:
        query = "select distinct kind, namespace from _raw_coverage where type = 'heartbeat' and until >= ?"
        return frozenset(connection.execute(query, [at]).fetchall())
