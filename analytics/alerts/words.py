"""The sentences that Alertmanager's and Slack's alerts share."""

from kubewake.analytics.alerts.incidents import Alert
from kubewake.analytics.wording import count
from kubewake.model.text import printable

_EFFECTS_SHOWN = 5


def clip(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def headline(alert: Alert) -> str:
    finding = alert.finding
    line = f"{finding.detector} {finding.title} in {finding.cluster}"
    if alert.folded:
        line += f", with {count(len(alert.folded), 'finding')} that it caused"
    return line + (" (already over)" if alert.status == "past" else "")


def effects(alert: Alert) -> list[tuple[str, list[str]]]:
    """What the incident has caused, each with the steps of its fix while it lasts."""
    shown = [
        (f"{each.detector} {each.title}: {each.summary}", [] if each.ended_at else each.fix)
        for each in alert.folded[:_EFFECTS_SHOWN]
    ]
    hidden = len(alert.folded) - len(shown)
    return [*shown, (f"And {hidden:,} more; `kubewake detect` lists them all.", [])] if hidden else shown
