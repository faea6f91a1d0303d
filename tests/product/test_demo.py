"""The demo, in a real browser and as an installed package."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import HAZEGRID, eventually, free_ports, get, running, wait_until_ready

ROOT = Path(__file__).parents[2]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PAINTED = """() => {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.every((value, index) => index % 4 < 3 || value === 255);
}"""


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page()
        browser.close()


@pytest.mark.browser
def test_the_map_fills_moves_on_and_explains_a_cell(page, tmp_path):
    (port,), faults = free_ports(1), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    with running([*HAZEGRID, "demo", "--port", port], tmp_path / "demo.log") as demo:
        wait_until_ready(demo, f"http://127.0.0.1:{port}/readyz")
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.locator("#hour")).to_contain_text("2025", timeout=60_000)
        eventually(lambda: page.evaluate(PAINTED))  # its tiles arrive one by one
        expect(page.locator("#notices")).to_contain_text("Simulated")
        expect(page.locator("#hour")).not_to_have_text(page.inner_text("#hour"), timeout=60_000)
        page.click("#map")
        expect(page.locator("#interval")).to_contain_text("90% likely between")
        assert faults == []

        demo.terminate()
        expect(page.locator("#notices")).to_contain_text("connection is lost", timeout=60_000)
        demo.wait(60)
    assert "Traceback" not in (tmp_path / "demo.log").read_text()


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    uv, (port,) = [sys.executable, "-m", "uv", "--quiet"], free_ports(1)
    subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,), site = tmp_path.glob("*.whl"), tmp_path / "site"
    subprocess.run([*uv, "pip", "install", "--no-deps", "--target", site, wheel], check=True)
    url, command = f"http://127.0.0.1:{port}", [*HAZEGRID, "demo", "--port", port]
    with running(command, tmp_path / "demo.log", {"PYTHONPATH": str(site)}, cwd=tmp_path):
        eventually(lambda: (grid := get(f"{url}/v1/grid")) and grid.json()["method"] == "forest")
        assert all(get(f"{url}/{path}") for path in ("", "page/page.js", "page/leaflet.js"))
    assert list(site.glob("hazegrid/forest/__pycache__/*.nbi"))  # so it was this copy that ran
