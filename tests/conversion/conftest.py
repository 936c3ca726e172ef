import pytest

import shardwright
from tests.support import PER_SHARD


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def convert(source, out, client):
    """Convert `source` into `out`, four samples a shard unless told otherwise."""

    def run(**options):
        return shardwright.convert(
            source, out, **{"samples_per_shard": PER_SHARD, "cluster": client} | options
        )

    return run


@pytest.fixture
def refusal(convert):
    """The findings of a conversion that must fail."""

    def run(**options):
        with pytest.raises(shardwright.DataError) as caught:
            convert(**options)
        return caught.value.findings

    return run
