import pytest

from awaysim.cli.main import main
from awaysim.fakes.workspace import MemoryWorkspace
from awaysim.sweep.check import crash_everywhere
from support.scenarios import scenario_of

NIGHTS = {
    "a limit": "queue: 1\nclaude: {Q-01: {ends: limit, lasts: 10m}}",
    "a review": "queue: [{agent: stream-worker}]",
    "a false claim": "queue: 1\nself_claiming: true\nclaude: {Q-01: {work: partial}}",
}


@pytest.mark.parametrize("name", NIGHTS)
def test_a_crash_before_any_port_call_breaks_nothing(name):
    assert crash_everywhere(scenario_of(NIGHTS[name])) == []


def test_the_option_names_the_crash_that_breaks_an_invariant(tmp_path, monkeypatch, capsys):
    path = tmp_path / "night.yaml"
    path.write_text("why: One row.\nqueue: 1\n")
    monkeypatch.setattr(MemoryWorkspace, "has_landed", lambda *_: False)
    assert main(["run", str(path)]) == 0
    assert main(["run", str(path), "--crash-everywhere"]) == 1
    assert "with {do: kill, operation: " in capsys.readouterr().out
