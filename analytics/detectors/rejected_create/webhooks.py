"""A webhook that does not answer is one problem, however many workloads it blocks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from kubewake.analytics.detectors.base import Episode, Reference, node_references
from kubewake.analytics.detectors.rejected_create.admission import histories
from kubewake.analytics.diagnosis.messages.advice import quoted
from kubewake.analytics.findings.finding import SEVERITIES, Subject
from kubewake.analytics.findings.wording import Step, count, kubectl, listing
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.versions import ObjectsAt, object_at, version_at
from kubewake.analytics.history.window import Window
from kubewake.model.selectors import Object, dig, labels_of

_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")  # in the order in which they are called
_MOST_NAMED = 20
_NO_SERVICE = "does not exist"


class _Blocked(NamedTuple):
    episode: Episode
    webhook: Object


def grouped_by_webhook(window: Window, episodes: Sequence[Episode], quiet: timedelta) -> Iterator[Episode]:
    """The episodes, with those of one unavailable webhook joined if its configuration is on record."""
    groups: dict[Subject, list[list[_Blocked]]] = defaultdict(list)
    for episode in sorted(episodes, key=lambda each: each.started_at):
        registered = _registration(window, episode) if episode.cause == "webhook_unavailable" else None
        if registered is None:
            yield _with_configuration(window, episode)
            continue
        configuration, webhook = registered
        outages = groups[configuration]
        if not outages or all(episode.started_at > each.episode.last_at + quiet for each in outages[-1]):
            outages.append([])
        outages[-1].append(_Blocked(episode, webhook))
    for configuration, outages in groups.items():
        for blocked in outages:
            yield _outage(window, configuration, blocked)


def _with_configuration(window: Window, episode: Episode) -> Episode:
    """Adds to a denial's evidence the configuration that holds its webhook."""
    registered = _registration(window, episode) if episode.cause == "webhook_denied" else None
    return (
        replace(episode, evidence=episode.evidence | {"configuration": "/".join(registered[0])})
        if registered
        else episode
    )


def _registration(window: Window, episode: Episode) -> tuple[Subject, Object] | None:
    """The configuration that holds the webhook. None if several hold one of that name, with different servers.

    Each installation of a chart uses the same name, so the Service that was called decides, if the refusal names it.
    """
    found = [
        (Subject(kind, name), webhook)
        for kind in _KINDS
        for name, versions in histories(window, kind).items()
        for time in (episode.started_at, episode.last_at)
        if version_at(versions, time)
        for webhook in object_at(versions, time).get("webhooks") or ()
        if webhook.get("name") == episode.evidence.get("webhook")
        and (episode.cause == "webhook_denied" or webhook.get("failurePolicy") != "Ignore")
    ]
    called = episode.evidence.get("service_namespace"), episode.evidence.get("service"), None
    found = [each for each in found if _server(each[1]) == called] or found
    servers = {configuration: _server(webhook) for configuration, webhook in found}
    return found[0] if len(set(servers.values())) == 1 else None


def _server(webhook: Object) -> tuple[str | None, str | None, str | None]:
    """The namespace and name of its Service, or else its URL."""
    service = dig(webhook, "clientConfig", "service") or {}
    return service.get("namespace"), service.get("name"), dig(webhook, "clientConfig", "url")


def _outage(window: Window, configuration: Subject, blocked: list[_Blocked]) -> Episode:
    latest, webhook = max(blocked, key=lambda each: (each.episode.ongoing, each.episode.last_at))
    episodes = [each.episode for each in blocked]
    current = [each for each in episodes if each.ongoing] or episodes
    workloads = sorted({"/".join([each.namespace or "", *each.subject]) for each in current})
    namespaces = sorted({each.namespace or "" for each in current})
    explanation = latest.evidence.get("explanation", "")
    service = dig(webhook, "clientConfig", "service") or {}
    namespace, name = service.get("namespace"), service.get("name")

    summary = f"Webhook {webhook.get('name')} of {configuration.kind} {configuration.name} does not answer"
    fault, steps = None, [Step("Restore the webhook's server")]
    if namespace and name:
        fault = _service_fault(window, namespace, name, window.end if latest.ongoing else None, explanation)
        summary += f": its Service {namespace}/{name} {fault}." if fault else f" at its Service {namespace}/{name}"
        steps = [Step("Restore the pods behind its Service", kubectl(namespace, "describe", f"service/{name}"))]
        if fault == _NO_SERVICE:
            advice = f"Restore Service {name} and its pods. If they were removed on purpose, remove this webhook too"
            steps = [Step(advice, kubectl(namespace, "get", "services"))]
    if not fault:
        summary += f": {quoted(explanation)}" if explanation else "."
    summary += (
        f" Its failurePolicy is Fail, so no pod {'can' if latest.ongoing else 'could'} be created for "
        f"{listing(workloads)}" + (f", in {count(len(namespaces), 'namespace')}." if len(namespaces) > 1 else ".")
    )
    steps.append(
        Step(
            "Or set its failurePolicy to Ignore until the server is back",
            kubectl(None, "edit", f"{configuration.kind.lower()}/{configuration.name}"),
            "pods are then admitted without its checks and changes",
        )
    )
    backend = [Reference(namespace, "Service", name)] if namespace and name else []
    judged_at = window.end if latest.ongoing else latest.started_at
    endpoints = _endpoints(window, namespace, name, judged_at) if namespace and name else []
    return replace(
        latest,
        namespace=None,
        subject=configuration,
        started_at=episodes[0].started_at,
        severity=min((each.severity for each in current), key=SEVERITIES.index),
        summary=summary,
        steps=steps,
        evidence={
            "webhook": webhook.get("name"),
            "service": name,
            "service_namespace": namespace,
            "namespaces": namespaces[:_MOST_NAMED],
            "workloads": workloads[:_MOST_NAMED],
            "refusals_at_least": sum(each.evidence["refusals_at_least"] for each in episodes),
            "message": latest.evidence["message"],
        }
        | (_service_history(window, namespace, name, episodes[0].started_at) if namespace and name else {}),
        follows=backend,
        may_follow=node_references(each.get("nodeName") for each in endpoints),
        shared_cause=f"{namespace}/Service/{name}" if backend else "",  # one server may serve two configurations
        too_young=all(each.too_young for each in episodes),
        error_in_itself=bool(fault),
        explains=frozenset([*(each.reference for each in episodes), *backend]),
    )


def _service_history(window: Window, namespace: str, name: str, at: datetime) -> dict[str, Any]:
    """If the Service had no ready endpoint then: when it lost the last one, and which Deployment served it."""
    if not window.extent.has_all("EndpointSlice", namespace):
        return {}
    last_ready: list[tuple[datetime, str]] = []
    for versions in histories(window, "EndpointSlice", namespace).values():
        known = [each for each in versions if each.since <= at] or versions[:1]
        for version, following in zip(known, [*known[1:], None], strict=True):
            endpoint_slice = stored_object(version.text)
            ready = [
                each for each in endpoint_slice.get("endpoints") or () if dig(each, "conditions", "ready") is not False
            ]
            if ready and not version.deleted and labels_of(endpoint_slice).get("kubernetes.io/service-name") == name:
                if following is None:
                    return {}
                last_ready.append((following.since, dig(ready[0], "targetRef", "name") or ""))
    if not last_ready:
        return {"service_is_down": True}
    until, pod = max(last_ready)
    return {"service_is_down": True, "served_until": until.isoformat(), "server": pod.rsplit("-", 2)[0]}


def _service_fault(window: Window, namespace: str, name: str, at: datetime | None, explanation: str) -> str | None:
    """What is wrong with the webhook's Service: by the API server's words, or else by the objects at that time."""
    if "no endpoints available" in explanation:
        return "has no ready endpoints"
    if f'service "{name}" not found' in explanation:
        return _NO_SERVICE
    if at is None or not window.extent.has_all("Service", namespace):
        return None
    service = ObjectsAt(histories(window, "Service", namespace, name), at).get(name)
    if service is None:
        return _NO_SERVICE
    if dig(service, "spec", "type") == "ExternalName" or not window.extent.has_all("EndpointSlice", namespace):
        return None
    is_served = any(dig(each, "conditions", "ready") is not False for each in _endpoints(window, namespace, name, at))
    return None if is_served else "has no ready endpoints"


def _endpoints(window: Window, namespace: str, service: str, at: datetime) -> list[Object]:
    slices = ObjectsAt(histories(window, "EndpointSlice", namespace), at).values()
    own = [each for each in slices if labels_of(each).get("kubernetes.io/service-name") == service]
    return [endpoint for each in own for endpoint in each.get("endpoints") or ()]
