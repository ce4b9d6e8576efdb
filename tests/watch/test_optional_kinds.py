"""The kinds beside pods and workloads, on a real API server."""

from datetime import timedelta

from kubewake.cli.output import console
from kubewake.cli.prose import print_gaps
from kubewake.lake.streams import Gap
from kubewake.model import renewals
from kubewake.model.kinds import KINDS, Kind
from kubewake.model.objects.meta import KubeObject
from kubewake.model.times import now
from tests.harness import manifests
from tests.watch.watching import Watching, reader_kubeconfig


def test_every_kind_is_listed_and_only_the_last_of_a_run_of_renewals_follows_the_first(
    control_plane, namespace, tmp_path, monkeypatch
):
    monkeypatch.setattr(renewals, "_PAUSE", timedelta(seconds=3))
    api, start = control_plane.api, now().replace(microsecond=0)
    times = [start + timedelta(seconds=number) for number in range(6)]
    specs = [{"holderIdentity": "a", "renewTime": f"{time:%Y-%m-%dT%H:%M:%S.%fZ}"} for time in times]
    with Watching(control_plane.kubeconfig, tmp_path) as watching:
        expected = {kind.name for kind in KINDS.values() if not kind.crd}
        watching.until(lambda: {mark.kind for mark in watching.marks("listed")} >= expected, "every list")
        api.create(manifests.manifest("Lease", "not-a-leader", spec=specs[0]), namespace)
        api.create(manifests.manifest("Lease", namespace, spec=specs[0]), "kube-system")
        for spec in specs[1:]:
            api.patch("Lease", namespace, "kube-system", {"spec": spec})
        watching.until(lambda: len(watching.seen("Lease", namespace)) > 1, "the last renewal")
        api.delete("Lease", namespace, "kube-system")
        assert [each.object.spec.renew_time for each in watching.seen("Lease", namespace)[:2]] == [times[0], times[-1]]
        assert watching.seen("Service", "kubernetes")[0].object.spec.ports[0].port == 443
        assert not watching.seen("Lease", "not-a-leader") + watching.marks("gap")


def test_kinds_that_are_forbidden_or_not_served_leave_the_watcher_ready_and_take_one_line(
    control_plane, namespace, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(KINDS, "Future", Kind("Future", "apps/v9", "futures", KubeObject, optional=True))
    allowed = [kind.plural for kind in KINDS.values() if not kind.optional] + ["futures"]
    refused = {kind.name for kind in KINDS.values() if kind.optional and not kind.crd} - {"Lease"}
    with Watching(reader_kubeconfig(control_plane, namespace, allowed), tmp_path, namespace) as watching:
        watching.until(lambda: {mark.kind for mark in watching.marks("gap")} >= refused, "a gap for each")
        assert watching.watcher.problem() is None
    marks = {mark.kind: mark for mark in watching.marks("gap") if mark.kind in refused}
    assert marks["Future"].detail == "not served: this API server has no futures in apps/v9"
    assert not refused & {mark.kind for mark in watching.marks("heartbeat")}  # so they hold back no watermark

    capsys.readouterr()
    print_gaps(
        console(), [Gap(each.kind, each.namespace, each.since, each.until, each.detail) for each in marks.values()]
    )
    printed = capsys.readouterr().out
    assert printed.startswith(f"{len(refused)} kinds")
    assert "  - " not in printed
