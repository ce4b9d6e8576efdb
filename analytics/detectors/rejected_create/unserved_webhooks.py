"""Webhooks whose Service cannot answer, before any pod is refused for it."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from kubewake.analytics.detectors.base import Episode, Reference
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, kubectl
from kubewake.analytics.history.window import Window


class _Webhook(Struct, frozen=True, kw_only=True):
    """A row of `unserved_webhooks.sql`."""

    kind: str
    configuration: str
    webhook: str
    is_ignored: bool
    namespace: str
    service: str
    has_service: bool
    since: datetime


def unserved_webhooks(window: Window) -> Iterator[Episode]:
    """One for each configuration. It is only watched: as a finding it would lend its start and its id to an outage."""
    extent = window.extent
    if not window.holds("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        return
    first: dict[Subject, _Webhook] = {}
    for row in window.rows(_Webhook, Path(__file__).with_suffix(".sql")):
        if extent.has_all("Service", row.namespace) and extent.has_all("EndpointSlice", row.namespace):
            first.setdefault(Subject(row.kind, row.configuration), row)
    for configuration, row in first.items():
        fault = "has no ready endpoints" if row.has_service else "does not exist"
        effect = "admitted without it" if row.is_ignored else "refused"
        look = kubectl(row.namespace, "get", "services,endpointslices")
        yield Episode(
            namespace=None,
            subject=configuration,
            started_at=min(row.since, window.end),
            last_at=window.end,
            ongoing=True,
            cause="webhook_without_backend",
            severity="info",
            summary=f"Webhook {row.webhook} cannot answer: its Service {row.namespace}/{row.service} {fault}. "
            f"Requests that it matches will be {effect}.",
            steps=[Step("Restore the Service and its pods, or remove the webhook", look)],
            evidence={"webhook": row.webhook, "service": row.service, "service_namespace": row.namespace},
            too_young=True,
            symptom_of=frozenset([Reference(row.namespace, "Service", row.service)]),
        )
