"""Pasted text that shows too little for a finding."""

from tests.harness import in_process

EVENTS = """$ kubectl -n shop get events
LAST SEEN   TYPE      REASON        OBJECT     MESSAGE
62m         Warning   FailedMount   pod/web    MountVolume.SetUp failed for volume "v" : configmap "settings" not found
62m         Warning   FailedMount   pod/cart   MountVolume.SetUp failed for volume "v" : configmap "settings" not found
61m         Normal    Started       pod/cart   Started container main
"""
PENDING = """$ kubectl -n shop get pods
NAME   READY   STATUS    RESTARTS   AGE
web    0/1     Pending   0          12s
"""
REFUSED = """$ kubectl -n shop describe pod web
Name:         web
Namespace:    shop
Node:         <none>
Status:       Pending
Events:
  Type     Reason            Age   From               Message
  ----     ------            ----  ----               -------
  Warning  FailedScheduling  8s    default-scheduler  0/3 nodes are available: 3 Insufficient cpu.
"""


def answer(text):
    return " ".join(in_process("detect", "-", stdin=text).stdout.split())


def test_an_old_warning_that_nothing_answers_is_no_all_clear():
    printed = answer(EVENTS)

    assert "shop/Pod/web: FailedMount, last seen 1h2m before the end: MountVolume.SetUp failed" in printed
    assert "cart" not in printed
    assert "no findings" not in printed


def test_a_young_pod_that_is_pending_is_no_all_clear():
    assert "shop/Pod/web: It is Pending, and not ready." in answer(PENDING)


def test_a_wait_whose_age_is_printed_needs_no_time_of_capture():
    printed = answer(PENDING + REFUSED)

    assert "for 12s" in printed
    assert "--captured-at" not in printed
