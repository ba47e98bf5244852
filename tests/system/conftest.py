import pytest

from support.real_processes import Nursery


@pytest.fixture
def nursery(tmp_path):
    with Nursery(tmp_path) as made:
        yield made
