"""The HTML page in real Chromium."""

import html
import json
import re
import shutil
import subprocess

import pytest

from awayrun.report.page import report_page
from awaysim.memory.runner import story_of
from support.stories import big_world, hostile_world, proofs_world, rough_world

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.machine, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]

# A frame can be as narrow as a phone, which a window cannot.
PROBE = """<iframe src="report.html#row-512d3031" width="%d" height="800"></iframe><pre></pre>
<script>
onload = () => {
  const view = frames[0], page = view.document, all = (what) => [...page.querySelectorAll(what)];
  const opened = all(".row[open] .id").map((id) => id.textContent);
  all("details").forEach((each) => (each.open = true));
  all(".command button")[0].click();
  const ticks = all(".tick").map((t) => t.getBoundingClientRect()).filter((box) => box.width);
  document.querySelector("pre").textContent = JSON.stringify({
    opened,
    selected: view.getSelection().toString(),
    command: all(".command code")[0].textContent,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    brightness: +view.getComputedStyle(page.body).backgroundColor.match(/\\d+/)[0],
    requests: view.performance.getEntriesByType("resource").length + page.images.length,
    crowded: ticks.some((box, at) => at && box.left < ticks[at - 1].right),
  });
};
</script>"""


@pytest.mark.parametrize(("width", "is_dark"), [(340, True), (1200, False)])
@pytest.mark.parametrize("make_world", [rough_world, proofs_world, big_world, hostile_world])
def test_the_page_fits_works_and_fetches_nothing(tmp_path, make_world, width, is_dark):
    world = make_world()
    page = report_page(story_of(world), world.repository.diff)
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    (tmp_path / "probe.html").write_text(PROBE % width, encoding="utf-8")
    command = [
        CHROMIUM,
        "--headless",
        "--no-sandbox",  # It cannot start as root otherwise.
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--blink-settings=preferredColorScheme={int(not is_dark)}",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen["opened"] == ["Q-01"]
    assert seen["selected"].strip() == seen["command"]
    assert (seen["overflow"], seen["requests"], seen["crowded"]) == (0, 0, False)
    assert (seen["brightness"] < 128) == is_dark
