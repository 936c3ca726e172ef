import pytest

from tests.support.fields import recorded_store, write_store


@pytest.fixture(scope="session")
def field_stores(tmp_path_factory):
    """The recorded stores as Zarr v2, by name. Never change them."""
    folder = tmp_path_factory.mktemp("fields")
    return {name: write_store(folder / name, *recorded_store(name)) for name in ("global", "regional")}


@pytest.fixture
def world(field_stores):
    return field_stores["global"]
