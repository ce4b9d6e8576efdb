"""Reconciles the two windows at a checkpoint. The earlier knows how an episode began, and the later how it ended."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.engine.symptoms import Named
from kubewake.analytics.history.shards import Shard
from kubewake.lake.periods import LOOKBACK

# Of an episode that began this shortly before its start, a window holds every row, and those that led up to it.
_SEEN_WHOLE = LOOKBACK / 2


def settled(shards: Sequence[Shard], windows: Sequence[list[Named]]) -> list[list[Named]]:
    """The episodes of consecutive windows, ready to be merged."""
    result = [[(name, each) for name, each in windows[0] if each.ongoing or each.last_at >= shards[0].since]]
    for shard, seen in zip(shards[1:], windows[1:], strict=True):
        result[-1:] = _reconciled(result[-1], seen, shard)
    return result


def _reconciled(earlier: list[Named], seen: list[Named], shard: Shard) -> tuple[list[Named], list[Named]]:
    """Corrects each episode that was ongoing at the start of `shard`, and those of `seen` that continue it."""
    cut, since = shard.start, shard.news_from
    # The window may hold too little to judge what ended before it, so that counts only as the end of an earlier one.
    later = {index: (name, each) for index, (name, each) in enumerate(seen) if each.ongoing or each.last_at >= since}
    by_subject = defaultdict(list)
    for index, (name, each) in enumerate(seen):
        if not each.too_young:
            by_subject[name, each.reference].append((index, each))
    kept = []
    for name, episode in earlier:
        if not episode.ongoing or name not in DETECTORS:  # a user's detector need not look back
            kept.append((name, episode))
            continue
        reach = max(cut, episode.last_at + DETECTORS[name].rejoin_within)
        sequels = {
            index: each
            for index, each in by_subject[name, episode.reference]
            if each.ongoing or (each.started_at <= reach and each.last_at >= episode.started_at)
        }
        is_seen_whole = episode.started_at >= cut - _SEEN_WHOLE
        if is_seen_whole and not sequels:
            continue  # it is reported only while it lasts, as a short queue is
        for index, each in sequels.items():
            started_at = each.started_at if is_seen_whole else max(each.started_at, episode.started_at)
            later[index] = name, replace(each, started_at=started_at)
        has_ended = sequels and not any(each.ongoing for each in sequels.values())
        last_at = max(each.last_at for each in sequels.values()) if has_ended else episode.last_at
        kept.append((name, replace(episode, last_at=min(last_at, episode.last_at))))
    return kept, [later[index] for index in sorted(later)]
