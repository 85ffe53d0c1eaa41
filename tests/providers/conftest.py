import os

import pytest

from duologue import config
from duologue.domain.connection import Connection
from duologue.providers import Models


@pytest.fixture
def models(scripted):
    """Every provider, pointed at the scripted server."""
    os.environ.update(scripted.hosted_env)
    url = f"{scripted.url}/v1"
    config.add_connection(Connection(name="responses", kind="responses", url=url, key=scripted.KEY))
    return Models()
