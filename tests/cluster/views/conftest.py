import base64
import shutil
from collections.abc import Callable, Iterator

import pytest
from playwright.sync_api import Page, expect, sync_playwright

from tests.support.receiver import Receiver

_CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


class Marker(str):
    """A secret value. It is found also in base64, at any offset."""

    def is_in(self, text: str) -> bool:
        return self in text or any(base64.b64encode(self[skip:].encode()).decode()[:16] in text for skip in range(3))


@pytest.fixture
def marker() -> Marker:
    return Marker("MARKER-5ecre7-f00dfeed")


@pytest.fixture
def secret(ns: str) -> Callable[..., dict]:
    def build(name: str, namespace: str = ns, **data: str) -> dict:
        metadata = {"namespace": namespace, "name": name}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}

    return build


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with Receiver() as started:
        yield started


@pytest.fixture
def page() -> Iterator[Page]:
    """The system's Chromium if there is one, else Playwright's own."""
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_CHROMIUM_FLAGS)
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        page.set_default_timeout(90_000)
        yield page
        browser.close()
