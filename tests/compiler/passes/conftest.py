import pytest


@pytest.fixture(autouse=True)
def as_for_long_jobs(use_form, request):
    """A driver's optimiser and vectoriser must see what the passes make."""
    use_form(request.config.getoption("form") or "written out")
