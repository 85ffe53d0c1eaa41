import os
import socket
from pathlib import Path
from unittest import mock

import pytest

from tests.support.environment import isolated

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("app", "browser", "postgres", "real_models", "scripted")
    if Path(__file__).with_name("support").joinpath(name).with_suffix(".py").exists()
    or Path(__file__).with_name("support").joinpath(name).is_dir()
]


@pytest.fixture(autouse=True)
def isolation(tmp_path, request):
    """Give each test an empty data folder, and the scripted server as its only provider."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        servers = {"OLLAMA_HOST": f"http://127.0.0.1:{held.getsockname()[1]}"}
        if "tests.support.scripted" in pytest_plugins:
            scripted = request.getfixturevalue("scripted")
            scripted.reset()
            servers = scripted.env
        with mock.patch.dict(os.environ, isolated(tmp_path / "home", servers), clear=True):
            yield


@pytest.fixture
def workspace(request):
    from duologue.workspace import Workspace

    if "app" in request.fixturenames:
        return request.getfixturevalue("app").workspace
    return Workspace.local()
