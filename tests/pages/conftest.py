import pytest

from kubewake.api.answers import Answers
from tests.pages.reading import Site
from tests.pages.stories import END, bad_release
from tests.story import at


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return bad_release().watched(tmp_path_factory.mktemp("release"), END)


@pytest.fixture(scope="session")
def answers(release):
    """Every server of the release shares these, so that it is judged and drawn once."""
    return Answers(release)


@pytest.fixture(scope="session")
def site(answers):
    return Site(answers)


@pytest.fixture(autouse=True)
def _just_after_the_end(monkeypatch):
    monkeypatch.setattr("kubewake.api.freshness.now", lambda: at(END + 20))


@pytest.fixture(autouse=True)
def _pages_are_whole(monkeypatch):
    """However busy the machine is."""
    monkeypatch.setattr("kubewake.web.pages.page.PATIENCE_SECONDS", 600)
