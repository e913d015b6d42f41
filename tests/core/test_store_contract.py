import pytest

from tide_core.testing import STORE_CONTRACT


@pytest.mark.parametrize("name", STORE_CONTRACT)
async def test_the_store_keeps_the_contract(store, name):
    await STORE_CONTRACT[name](store)
