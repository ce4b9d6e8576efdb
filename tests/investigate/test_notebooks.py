import shutil

import nbformat
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

from tests.harness import ROOT

# What each must conclude, in the output of its code.
CONCLUSIONS = {
    "1-tour": "Deployment/transcoder",
    "2-storm": "Events report 97 creates. There were 164 pods.",
    "3-skew": "volume_pins_all_runs",
    "4-stuck-pod": "Both workspaces bind the claim",
    "5-refusals-and-queues": "quota_exceeded",
    "6-what-changed": "helm changed resources.limits[memory] in container billing",
}

# Every notebook begins by asking the same of the same lake, so only the first has it worked out.
SHARE_FINDINGS = """
import functools, kubewake
kubewake.demo, kubewake.Lake.detect = functools.cache(kubewake.demo), functools.cache(kubewake.Lake.detect)
"""


@pytest.fixture(scope="module")
def kernel(demo, tmp_path_factory):
    """Shared, because starting one and importing the libraries takes longer than a notebook does."""
    folder = tmp_path_factory.mktemp("notebooks")
    shutil.copytree(demo.path, folder / "kubewake-demo")
    manager = KernelManager(ip="127.0.0.1", connection_file=str(folder / "kernel.json"))
    (startup := folder / "profile_default/startup").mkdir(parents=True)
    (startup / "share_findings.py").write_text(SHARE_FINDINGS)
    manager.start_kernel(cwd=folder, extra_arguments=[f"--ipython-dir={folder}"])
    yield manager
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_each_notebook_runs_draws_and_reaches_its_conclusion(kernel, path):
    notebook = nbformat.read(path, as_version=4)
    assert sum(cell.source.count("kubewake.demo()") for cell in notebook.cells) == 1
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    client = NotebookClient(notebook, km=kernel, timeout=300)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert any("image/svg+xml" in output.get("data", ()) for output in outputs)
    assert CONCLUSIONS[path.stem] in str(outputs)
