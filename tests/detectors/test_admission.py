"""What accounts, webhook configurations and quotas add to a refusal, and the refusals that are over."""

import pytest

from kubewake.testing.manifests import manifest
from tests.detectors.verdicts import by_name
from tests.harness import manifests

NO_ACCOUNT = 'Error creating: pods "p" is forbidden: error looking up service account shop/{0}: "{0}" not found'
NO_ANSWER = 'Error creating: Internal error occurred: failed calling webhook "pods.example.com": connection refused'


def quota(story, name, namespace="shop", **figures):
    status = {part: {key: pair[index] for key, pair in figures.items()} for index, part in enumerate(("used", "hard"))}
    story.create(0, manifest("v1", "ResourceQuota", name, status=status), namespace)


@pytest.mark.parametrize("source", ["watched", "listed"])
def test_refusals_are_judged_with_the_objects_that_they_name(tmp_path, story, source):
    for name, t in (("missing", 0), ("made", 0), ("started", 0), ("young", 590)):
        story.event(t, ("ReplicaSet", f"{name}-7c9d8f6b5"), "FailedCreate", NO_ACCOUNT.format(name), until=t + 2)
    story.create(3, manifest("v1", "ServiceAccount", "made"))
    story.add_pod(3, manifests.pod("started-7c9d8f6b5-x2k4p"), "n1")

    client = {"service": {"namespace": "policy", "name": "gate"}}
    webhooks = [{"name": "pods.example.com", "clientConfig": client}]
    story.create(
        0, manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "gate", webhooks=webhooks)
    )
    story.create(0, manifest("v1", "Service", "gate"), "policy")
    for namespace in ("orders", "stock"):
        story.event(5, story.replica_set(5, "api", namespace=namespace), "FailedCreate", NO_ANSWER, until=300)

    quota(story, "roomy", pods=("3", "10"), services=("0", "0"))
    quota(story, "full", pods=("10", "10"))
    quota(story, "claims", persistentvolumeclaims=("2", "2"))
    refusal = (
        'persistentvolumeclaims "scratch" is forbidden: exceeded quota: claims, requested: persistentvolumeclaims=1'
    )
    story.event(100, ("Pod", "worker"), "FailedBinding", refusal)
    quota(story, "services", "mall", services=("3", "3"))
    for name in ("a", "b", "c", "cart"):
        template = {"spec": {"containers": [{"name": name, "ports": [{"containerPort": 80}]}]}}
        story.create(1, manifest("apps/v1", "Deployment", name, spec={"template": template}), "mall")
        if name != "cart":
            story.create(1, manifest("v1", "Service", name), "mall")

    findings = getattr(story, source)(tmp_path, 600).detect()

    found = by_name(findings, "rejected_create")
    assert {name: (each.cause, each.severity) for name, each in found.items()} == {
        "missing": ("service_account_missing", "critical"),
        "gate": ("webhook_unavailable", "critical"),
        "full": ("quota_full", "info"),
        "claims": ("quota_full", "warning"),
        "services": ("quota_full", "info"),
    }
    assert [each.subject.name for each in findings.watching if each.detector == "rejected_create"] == ["young"]
    assert "policy/gate has no ready endpoints" in found["gate"].summary
    assert found["gate"].evidence["namespaces"] == ["orders", "stock"]
    assert "10 of 10 pods" in found["full"].summary
    assert found["services"].evidence["without_service"] == ["cart"]


def test_of_two_webhooks_with_one_name_only_the_one_that_was_called_is_blamed(tmp_path, story):
    for install in ("blue", "green"):
        webhook = {"name": "pods.example.com", "clientConfig": {"service": {"namespace": install, "name": "gate"}}}
        kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
        story.create(0, manifest(*kind, install, webhooks=[webhook]))
    refusals = {
        "called": NO_ANSWER.replace("connection refused", 'Post "https://gate.green.svc:443/check": EOF'),
        "unsaid": NO_ANSWER,
        "denied": 'Error creating: admission webhook "pods.example.com" denied the request: no',
    }
    for name, message in refusals.items():
        story.event(5, story.replica_set(5, name), "FailedCreate", message, until=300)

    found = by_name(story.watched(tmp_path, 600).detect(), "rejected_create")

    assert sorted(found) == ["denied", "green", "unsaid"]
    assert found["green"].evidence["workloads"] == ["shop/Deployment/called"]
    assert "configuration" not in found["denied"].evidence
