"""The report, or timelines alone, as one HTML page that needs no network."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256

from jinja2 import Environment, PackageLoader, StrictUndefined

from awayrun.core.text.times import format_moment
from awayrun.report import sections, wording
from awayrun.report.chart import Chart
from awayrun.report.entries import CHANGED, LEFT, MEANINGS
from awayrun.report.patches import ReadDiff, patches_of
from awayrun.report.story import Story
from awayrun.report.timeline import Timeline, timeline_of


def report_page(story: Story, read_diff: ReadDiff | None = None) -> str:
    return _render(
        "report.html",
        title=f"Morning report — away run {story.name}",
        story=story,
        chart=Chart([timeline_of(story.ledger, story.zone, now=story.until)]),
        patches=patches_of(story.entries, read_diff) if read_diff else {},
        generated=format_moment(story.now, story.zone),
    )


def timelines_page(title: str, nights: Sequence[Timeline]) -> str:
    """One above the other, on one time axis."""
    return _render("timelines.html", title=title, chart=Chart(nights))


def _render(template: str, **values: object) -> str:
    page = _environment().get_template(template).render(values)
    return page.encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    loader = PackageLoader("awayrun.report")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = loader.get_source(environment, "copy.js")[0].replace("\r\n", "\n")
    environment.filters.update(plain=wording.plain, visible=wording.visible)
    environment.globals.update(
        sections=sections,
        wording=wording,
        CHANGED=CHANGED,
        LEFT=LEFT,
        MEANINGS=MEANINGS,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return environment
