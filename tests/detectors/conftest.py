import pytest

from tests.story import Story


@pytest.fixture
def story():
    return Story()
