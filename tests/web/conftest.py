import pytest

from tests.support.web import live_server, web_client
from tests.web.browser import chromium, open_page  # noqa: F401


@pytest.fixture
def client(workspace):
    with web_client(workspace) as opened:
        yield opened


@pytest.fixture
def server_url(workspace):
    with live_server(workspace) as url:
        yield url
