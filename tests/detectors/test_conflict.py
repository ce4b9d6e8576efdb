from kubewake.testing.manifests import manifest
from tests.story import HOUR, Story, at

HPA = "kube-controller-manager"


def test_only_two_managers_that_keep_undoing_each_other_are_a_conflict(tmp_path):
    story = Story()

    def scaled(name, *writes, period=30):
        deployment = story.create(-HOUR, manifest("apps/v1", "Deployment", name, spec={"replicas": 2}), by="helm")
        for step, (by, replicas) in enumerate(writes):
            story.scale(3 * HOUR - (len(writes) - step) * period, deployment, replicas, by=by)

    scaled("fought", *[(HPA, 4), (HPA, 6), ("argocd-controller", 2)] * 3)
    scaled("fast", *[("scaler", 4), ("argocd-controller", 2)] * 3, period=1.5)
    scaled("autoscaled", *[(HPA, 5), (HPA, 2)] * 5)
    scaled("reverted", ("kubectl", 5), ("argocd-controller", 2))
    scaled("scheduled", *[("morning", 5), ("evening", 2)] * 3, period=HOUR / 2)
    scaled("idling", *[(HPA, 5), ("keda", 0), ("keda", 1)] * 4)
    scaled("growing", *[(by, 3 + step) for step, by in enumerate(["one", "other"] * 4)])
    service = story.create(-HOUR, manifest("v1", "Service", "front", spec={"selector": {"track": "blue"}}), by="flux")
    for step, (by, track) in enumerate([("operator", "green"), ("flux", "blue")] * 3):
        service["spec"]["selector"]["track"] = track
        story.put(60 * step, service, by=by)

    found = {
        each.subject.name: each for each in story.watched(tmp_path, 3 * HOUR).detect() if each.detector == "conflict"
    }
    assert {name: (each.cause, each.started_at, each.ended_at) for name, each in found.items()} == {
        "fought": ("replicas", at(3 * HOUR - 240), None),
        "fast": ("replicas", at(3 * HOUR - 9), None),
        "front": ("field", at(0), at(300)),
    }
    assert {name: each.trigger and (each.trigger.at, each.trigger.by) for name, each in found.items()} == {
        "fought": None,  # an autoscaler's write is routine
        "fast": (at(3 * HOUR - 9), "scaler"),
        "front": (at(0), "operator"),
    }
    assert "HorizontalPodAutoscaler) and argocd-controller keep undoing" in found["fought"].summary
    assert found["front"].evidence == {
        "field": "spec.selector[track]",
        "managers": ["operator", "flux"],
        "values": ["green", "blue"],
        "reversals": 5,
    }
