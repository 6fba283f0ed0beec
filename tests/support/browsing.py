"""Starting the dashboard, and looking at its pages."""

import os
from pathlib import Path

PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}

_GREEN_THINGS = """() => {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = "var(--good)";
  const green = getComputedStyle(probe).color;
  probe.remove();
  const isGreen = (each) =>
    [getComputedStyle(each).color, getComputedStyle(each, "::before").backgroundColor].includes(green);
  return [...document.querySelectorAll("main *")].filter(isGreen).map((each) => each.textContent.trim());
}"""


def serve_ui(gitsync, *options):
    """Runs `gitsync ui` until the test ends, and gives its URL."""
    ui = gitsync.start("ui", "--listen", gitsync.free_address(), *options)
    ui.wait_for(ui.address)
    return ui.url


def green_things(page):
    """The text of all that is drawn in green."""
    return page.evaluate(_GREEN_THINGS)


def look(page, name):
    """Checks that the page fits a phone. If SCREENSHOTS names a folder, it also saves the page's four looks there."""
    folder = os.environ.get("SCREENSHOTS")
    for width, size in (("narrow", PHONE), ("wide", DESKTOP)):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], f"{name} is too {width}"
        for scheme in ("dark", "light") if folder else ():
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder, f"{name}-{width}-{scheme}.png"), full_page=True)
