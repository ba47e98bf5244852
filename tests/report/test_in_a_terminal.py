"""The morning report as a terminal shows it."""

import io
import re

from awayrun.report.reading import print_report
from awaysim.memory.runner import record_of
from support.stories import hostile_world, rough_world


def shown(markdown, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    print_report(markdown, stream := io.StringIO())
    return stream.getvalue()


def test_the_marks_go_and_the_text_and_commands_stay_whole(monkeypatch):
    command = f"cd /{'long/' * 20} && claude --resume 1"
    markdown = (
        '---\nrun: "a"\n---\n\n## Left\n\n'
        f"- **Q-01** a/\\_\\_init\\_\\_.py `x` {'word ' * 14}end\n  - Resume: `{command}`\n"
        "    ````text\n    ```\n    # **as printed**\n    ````\n\n"
        "| Metric | Before | After |\n|---|---|---|\n| Cost | $0 | $1 |\n"
    )
    assert shown(markdown, monkeypatch).splitlines() == [
        "Left",
        "",
        f"- Q-01 a/__init__.py x{' word' * 11}",
        "  word word word end",
        f"  - Resume: {command}",
        "    ```",
        "    # **as printed**",
        "",
        "Metric                  Before       After",
        "Cost                        $0          $1",
    ]


def test_a_whole_report_keeps_its_commands_and_sends_no_control_character(monkeypatch):
    for world in (rough_world(), hostile_world()):
        markdown = record_of(world).report
        text = shown(markdown, monkeypatch)
        commands = re.findall(r": `(away [^`]+)`$", markdown, re.M)
        assert commands
        assert all(command in text for command in commands)
        assert text.replace("\n", "").replace("\t", "").isprintable()
