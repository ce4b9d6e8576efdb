"""Drops whole days, oldest first. The first day that stays has a checkpoint, so an unchanged object is never lost."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from kubewake.lake.checkpoints import seal
from kubewake.lake.layout import DataFile, checkpoint_days, checkpoint_note_key, retire
from kubewake.lake.store import DiskFull, Store
from kubewake.model.errors import InputError
from kubewake.model.quantities import parse_quantity
from kubewake.model.tables import STATE_TABLES
from kubewake.model.times import parse_duration


@dataclass(frozen=True)
class Retention:
    max_age: timedelta | None = None
    max_bytes: int | None = None


def parse_retention(age: str | None, size: str | None) -> Retention:
    try:
        max_bytes = int(parse_quantity(size.removesuffix("B"))) if size else None
    except ValueError:
        raise InputError(f"{size!r} is not a size; write it like 500Mi or 20Gi") from None
    if max_bytes is not None and max_bytes < 2**20:
        raise InputError(f"a lake cannot be kept under {size}; write the size like 500Mi or 20Gi")
    return Retention(parse_duration(age) if age else None, max_bytes)


def first_day_to_keep(files: list[DataFile], retention: Retention, now: datetime) -> date:
    """Age counts back from the newest data if that is older than now, and the newest day always stays."""
    days = sorted({file.day for file in files})
    newest = min(days[-1], now.date())
    first = days[0]
    if retention.max_age is not None:
        first = max(first, (now - (now.date() - newest) - retention.max_age).date())
    if retention.max_bytes is not None:
        fitting = (day for day in days if sum(file.size for file in files if file.day >= day) <= retention.max_bytes)
        first = max(first, next(fitting, newest))
    return min(first, newest)


def apply_retention(store: Store, files: list[DataFile], retention: Retention, now: datetime) -> int:
    """Returns the number of files dropped."""
    if not files or retention == Retention():
        return 0
    first = first_day_to_keep(files, retention, now)
    dropped = 0
    for cluster in sorted({file.cluster for file in files}):
        own = [file for file in files if file.cluster == cluster]
        checkpoints = checkpoint_days(store, cluster)
        retired_cluster = all(file.day < first for file in own)
        floor = date.max if retired_cluster else max((day for day in checkpoints if day <= first), default=date.min)
        old = [file for file in own if file.day < (floor if file.table in STATE_TABLES else first)]
        if not old:
            continue
        try:
            if floor in checkpoints:
                seal(store, cluster, floor)
            retire(store, old)
        except DiskFull:
            # No room even for a note. Readers retry, and intake cannot resume until something goes.
            for file in sorted(old, key=lambda file: file.day):
                store.delete(file.key)
            if floor in checkpoints:
                seal(store, cluster, floor)
        for day in checkpoints:
            if day < floor:
                store.delete(checkpoint_note_key(cluster, day))
        dropped += len(old)
    return dropped
