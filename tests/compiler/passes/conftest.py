import pytest


@pytest.fixture(autouse=True)
def as_for_long_jobs(written_out):
    """A driver's optimiser and vectoriser must see what the passes make."""
