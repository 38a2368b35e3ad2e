import pytest

from tests.learning.rounds import Cluster


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)
