"""Runs detectors over one window. A built-in one that raises costs only its own episodes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.detectors.base import Detector
from kubewake.analytics.engine.merging import Failures, as_finding, describe_error
from kubewake.analytics.engine.optional import is_interrupt
from kubewake.analytics.engine.runs import with_likeness
from kubewake.analytics.engine.symptoms import Named
from kubewake.analytics.history.shards import Shard
from kubewake.analytics.history.window import open_window
from kubewake.lake.periods import LOOKBACK
from kubewake.lake.reading import retrying
from kubewake.lake.store import open_store
from kubewake.model.errors import KubewakeError


class Scan(NamedTuple):
    seen: list[Named]
    failures: Failures


def scan_shard(detectors: Sequence[Detector], thresholds: Mapping[str, Any], shard: Shard) -> Scan:
    remaining, result = list(detectors), Scan([], {})
    since = shard.news_from - LOOKBACK  # for `settled`

    def scan() -> None:
        with open_window(shard) as window:
            while remaining:
                detector = remaining[0]
                limits = thresholds.get(detector.name) or (detector.thresholds and detector.thresholds())
                episodes = list(detector.find(window, limits))
                if detector.name in DETECTORS:
                    episodes = with_likeness(window, episodes)
                for episode in episodes:  # one that cannot become a finding raises here, as its detector's failure
                    as_finding(window.cluster, detector.name, episode)
                result.seen.extend((detector.name, each) for each in episodes if each.ongoing or each.last_at >= since)
                del remaining[0]

    # Errors are caught outside `retrying`, which must first see those of a file that is damaged or has gone.
    while remaining:
        try:
            retrying(open_store(shard.lake), scan)
        except KubewakeError:  # the storage or a user's detector is at fault, which ends the run
            raise
        except Exception as error:
            if is_interrupt(error) or not remaining or remaining[0].name not in DETECTORS:
                raise
            result.failures[remaining.pop(0).name] = describe_error(error)
    return result
