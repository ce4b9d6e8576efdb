import pytest

from tests.harness import in_process


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["a/b/c"], "does not name a pod"),
        (["ci/"], "does not name a pod"),
        (["/job"], "does not name a pod"),
        (["ci/job,status.phase=Running"], "does not name a pod"),
        (["ci/job", "-n", "other"], "different namespaces"),
        ([], "name what to wait for"),
        (["svc/web", "-n", "shop"], "cannot wait for a Service"),
        (["deploymnet", "web"], "there is no kind deploymnet; did you mean deployment"),
        (["deploi/web", "-n", "shop"], "did you mean deploy/web"),
        (["-l", ""], "needs a selector"),
        (["ci/job", "--timeout=soon"], "not a duration"),
        (["ci/job", "--timeout=0"], "longer than 0"),
        (["pod/job", "-n", "ci"], "absent-kubeconfig"),
    ],
)
def test_bad_arguments_are_named_before_any_server_is_asked(arguments, complaint, tmp_path):
    assert (
        complaint in in_process("wait", *arguments, f"--kubeconfig={tmp_path / 'absent-kubeconfig'}", status=2).stderr
    )
