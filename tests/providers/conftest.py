import os

import pytest

from duologue.providers import Models


@pytest.fixture
def models(scripted):
    """Every provider, pointed at the scripted server."""
    os.environ.update(scripted.hosted_env)
    return Models()
