"""Denied connections in the report."""

import pytest

from awayrun.report.morning import markdown_of
from awayrun.report.page import report_page
from awaysim.memory.runner import story_of
from support.stories import world_of


def story_with_refusals(settings):
    world = world_of(
        f"""
        queue: [{{check: "echo connect ECONNREFUSED 127.0.0.1:5432 && test -f Q-01.txt"}}]
        settings: {{{settings}}}
        """
    )
    story = story_of(world)
    story.state.launches[1].refused = ["localhost:5432", "example.com"]
    return story


def test_each_is_listed_once_with_its_option():
    story = story_with_refusals("")
    report = markdown_of(story)
    assert "**localhost:5432** was denied to Q-01's check, Q-01's agent" in report
    for text in (report, report_page(story)):
        assert "Denied connections" in text
        assert "--allow-port 5432" in text and "--allow-host example.com" in text


@pytest.mark.parametrize("settings", ["PERMISSIONS: allowlist", "ALLOW_PORT: 5432"])
def test_a_failure_that_the_sandbox_did_not_cause_is_left_out(settings):
    assert "--allow-port" not in markdown_of(story_with_refusals(settings))
