import pytest

from tests.core.engine.harness import Rig


@pytest.fixture
async def rig(store):
    rig = Rig(store)
    yield rig
    await rig.aclose()


@pytest.fixture
def impatient(monkeypatch):
    """A cancelled handler gets a moment to clean up, not five seconds."""
    monkeypatch.setattr("tide_core.engine.worker.CLEAN_UP_SECONDS", 0.05)


@pytest.fixture
def no_janitor(monkeypatch):
    """A driver notices a step of the rig's clock at once, and its janitor never comes to the rescue."""
    monkeypatch.setattr("tide_core.driver.JANITOR_SECONDS", 3600)
    monkeypatch.setattr("tide_core.driver.LONGEST_SLEEP", 0.005)
    monkeypatch.setattr("tide_core.driver.LONGEST_BACKOFF", 0.01)
