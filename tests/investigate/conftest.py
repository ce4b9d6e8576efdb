import pytest

import kubewake


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return kubewake.demo(tmp_path_factory.mktemp("demo") / "lake")


@pytest.fixture(scope="session")
def demo_findings(demo):
    return demo.detect()
