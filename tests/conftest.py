import pytest
from helpers import Reference


@pytest.fixture(scope="module", params=["synthetic", "real"])
def reference(request):
    """Runs a test against R's values twice. The real cohorts skip where ../shared is absent."""
    return Reference(request.param)
