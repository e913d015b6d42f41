import pytest

from tests.support.service import Service


@pytest.fixture
def service():
    with Service() as service:
        yield service
