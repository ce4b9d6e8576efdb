"""Cases that share one lake, each in a namespace of its own, to see which edit a fault at FAULT is blamed on."""

import copy

from kubewake.testing.manifests import manifest
from tests.story import HOUR

FAULT, END = HOUR, HOUR + 1200


def set_field(obj, path, value):
    """Sets the field at a path such as `spec limits 0 max cpu`, or with None removes it."""
    *parents, last = (int(step) if step.isdecimal() else step for step in path.split())
    holder = obj
    for step in parents:
        holder = holder[step]
    if value is None:
        del holder[last]
    else:
        holder[last] = copy.deepcopy(value)


class Case:
    def __init__(self, story, name):
        self.story, self.name = story, name

    def create(self, api_version, kind, name="web", t=0, by="setup", **fields):
        return self.story.create(t, manifest(api_version, kind, name, **fields), self.name, by=by)

    def edit(self, t, by, obj, path, value):
        set_field(obj, path, value)
        self.story.put(t, obj, by=by)

    def running(self, node="n1", **options):
        owner = self.story.replica_set(0, "web", namespace=self.name, **options)
        return owner, self.story.pod(0, owner, node)


def case(cause, blamed, build, *arguments, **options):
    """`blamed` is the end of the trigger's first field, or its action and kind, or None."""
    return cause, blamed, lambda it: build(it, *arguments, **options)


def check(findings, name, cause, blamed):
    own = [each for each in findings if (each.namespace or each.subject.name) == name]
    triggers = [each.trigger for each in own if each.cause == cause]
    assert len(triggers) == 1, [each.cause for each in own]
    [trigger] = triggers

    if blamed is None:
        assert trigger is None, str(trigger)
    else:
        assert trigger, "no trigger"
        is_removal = trigger.action == "deleted" or (trigger.changes and trigger.changes[0].after is None)
        # A removal leaves no manager.
        assert trigger.by == "guilty" or (is_removal and trigger.by is None), str(trigger)
        assert (trigger.changes[0].field if trigger.changes else f"{trigger.action} {trigger.kind}").endswith(blamed)
