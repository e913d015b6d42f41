import pytest

from tests.core.engine.harness import Rig


@pytest.fixture
async def rig(store):
    rig = Rig(store)
    yield rig
    await rig.close()


@pytest.fixture
def impatient(monkeypatch):
    """A cancelled handler gets a moment to clean up, not five seconds."""
    monkeypatch.setattr("tide_core.engine.worker.CLEAN_UP_SECONDS", 0.05)
