from functools import partial

import pytest

import shardwright


@pytest.fixture
def subset(client):
    return partial(shardwright.subset, cluster=client)


@pytest.fixture
def reshard(client):
    return partial(shardwright.reshard, cluster=client)


@pytest.fixture
def merge(client):
    return partial(shardwright.merge, cluster=client)


@pytest.fixture
def extract(client):
    return partial(shardwright.extract, cluster=client)


@pytest.fixture
def write(client):
    return partial(shardwright.write_dataset, cluster=client)


@pytest.fixture
def refused():
    """The findings of a call that must fail."""

    def call(function, *arguments, **options):
        with pytest.raises(shardwright.DataError) as caught:
            function(*arguments, **options)
        return caught.value.findings

    return call
