"""Reads what schedulers and the API server say about a pod. Unknown wording is `other`, never an error."""

from kubewake.analytics.messages.advice import advise
from kubewake.analytics.messages.explain import explain_message
from kubewake.analytics.messages.rejections import Rejection, parse_rejection
from kubewake.analytics.messages.scheduling import Clause, SchedulingMessage, parse_scheduling

__all__ = [
    "Clause",
    "Rejection",
    "SchedulingMessage",
    "advise",
    "explain_message",
    "parse_rejection",
    "parse_scheduling",
]
