"""When each frame of a saved watch happened. A delete or an uncordon has no timestamp, but it has a place in line."""

from bisect import bisect_right
from datetime import datetime, timedelta

_SKEW = timedelta(minutes=2)


class Steps:
    """The newest timestamp in any version up to a given one."""

    def __init__(self, *first_versions: dict[datetime, int]) -> None:
        self.versions: list[int] = []
        self.times: list[datetime] = []
        for version, time in sorted((version, time) for each in first_versions for time, version in each.items()):
            if not self.times or time > self.times[-1]:
                self.versions.append(version)
                self.times.append(time)

    def time_at(self, version: int) -> datetime | None:
        index = bisect_right(self.versions, version)
        return self.times[index - 1] if index else None

    def places(self, versions: list[int]) -> list[int]:
        """For each version, how many steps lie at or before it."""
        return [bisect_right(self.versions, version) for version in versions]

    def contradicts(self, other: "Steps") -> bool:
        """Whether our versions put most of the other's timestamps well in their own past."""
        steps = zip(other.versions, other.times, strict=True)
        late = sum((self.time_at(version) or time) - time > _SKEW for version, time in steps)
        return 2 * late > len(other.versions)


class StreamClock:
    """Holds one number per distinct timestamp, however many frames there are."""

    def __init__(self) -> None:
        self._of_events: dict[datetime, int] = {}
        self._of_objects: dict[datetime, int] = {}

    def note(self, is_event: bool, version: int, time: datetime) -> None:
        first_versions = self._of_events if is_event else self._of_objects
        if version <= first_versions.get(time, version):
            first_versions[time] = version

    def steps(self) -> tuple[Steps, Steps]:
        """For Events, and for the rest. Large clusters keep Events in a second etcd, whose versions are its own."""
        events, objects = Steps(self._of_events), Steps(self._of_objects)
        if events.contradicts(objects) or objects.contradicts(events):
            return events, objects
        together = Steps(self._of_events, self._of_objects)
        return together, together
