import uuid

import pytest

from tide_core import MemoryStore
from tide_core.postgres import PostgresStore


@pytest.fixture(params=["memory", "postgres"])
async def store(request):
    """A new, empty store: every test that takes it runs on both kinds."""
    if request.param == "memory":
        yield MemoryStore()
        return
    store = await PostgresStore.open(request.getfixturevalue("postgres").dsn, schema=f"test_{uuid.uuid4().hex}")
    yield store
    await store.close()
