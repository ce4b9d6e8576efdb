"""The short form of benchmarks/faults.py."""

from tests.services.faults import FAULTS, run_faults


def test_after_each_kind_of_fault_every_pod_is_stored_once_or_lies_in_a_gap(live, tmp_path):
    verdict = run_faults(tmp_path, seed=4, count=len(FAULTS))
    assert verdict.wrong == {}
    assert verdict.pods > 100
    assert verdict.pods_missed_inside_gaps > 0  # or the expiry tested nothing
