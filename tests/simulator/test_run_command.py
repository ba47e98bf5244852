import pytest

from awaysim.cli.main import main

GOOD = "why: One row.\nqueue: 1\nexpect: {rows: {Q-01: done}}\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        status = main(["run", *words])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return call


def test_packaged_scenarios_are_found_by_name_or_folder(run):
    status, printed = run("quiet-night", "basics/rough-night")
    assert (status, printed.splitlines()[:2]) == (
        0,
        ["ok   basics/quiet-night", "ok   basics/rough-night"],
    )
    assert "basics/quiet-night\n     With nothing in the way" in run("--list", "basics")[1]


def test_a_wrong_name_or_an_empty_folder_is_an_error(run):
    status, printed = run("quiet-nigth")
    assert (status, "did you mean quiet-night?" in printed) == (1, True)
    assert run(".")[0] == 1


def test_a_failure_shows_time_expected_actual_and_timeline(run, tmp_path):
    (tmp_path / "bad.yaml").write_text(GOOD.replace("done", "blocked"))
    status, printed = run("bad.yaml", "--rewrite")
    assert status == 1
    assert [line.strip() for line in printed.splitlines()[:7]] == [
        "FAIL bad.yaml",
        "why: One row.",
        "row Q-01 status, at 2027-01-04 23:10:03",
        "expected  blocked",
        "actual    done",
        "timeline",
        "2027-01-04",
    ]
    assert not (tmp_path / "bad.timeline").exists()


def test_an_unreadable_scenario_does_not_stop_the_others(run, tmp_path):
    (tmp_path / "a.yaml").write_text('why: x\n"\\e[2Jqueue": 1\n')
    (tmp_path / "b.yml").write_text(GOOD)
    status, printed = run(".")
    assert status == 1
    assert "a.yaml:2: unknown key" in printed
    assert "\x1b" not in printed
    assert "1 passed, 1 failed" in printed


def test_a_golden_timeline_is_written_on_request_and_then_held_to(run, tmp_path):
    scenario = tmp_path / "night.yaml"
    scenario.write_text(GOOD)
    assert run("night.yaml")[0] == 0
    assert list(tmp_path.iterdir()) == [scenario]
    run("night.yaml", "--rewrite")
    assert "23:10:03 Q-01 verified: <commit>" in (tmp_path / "night.timeline").read_text()
    assert run("night.yaml")[0] == 0
    scenario.write_text(f"{GOOD}claude: {{work: {{takes: 20m}}}}")
    status, printed = run("night.yaml")
    assert (status, "+23:20:03 Q-01 check passed" in printed) == (1, True)


def test_the_timeline_and_the_report_are_printed_on_request(run):
    printed = run("quiet-night", "--timeline", "--report")[1]
    assert "23:00:00 watchdog up" in printed
    assert "# Morning report" in printed


def test_it_draws_one_night_and_writes_its_page(tmp_path, capsys):
    page = tmp_path / "night.html"
    assert main(["run", "rough-night", "--html", str(page)]) == 0
    assert "limit, 2 h" in capsys.readouterr().out
    assert "3 of 3 rows verified" in page.read_text(encoding="utf-8")


def test_it_draws_only_the_failures_among_several(tmp_path, capsys):
    page, failing = tmp_path / "nights.html", tmp_path / "failing.yaml"
    failing.write_text("why: It fails.\nqueue: 1\nexpect: {commits: 9}\n")
    assert main(["run", "rough-night", str(failing), "--html", str(page)]) == 1
    assert capsys.readouterr().out.count("row done") == 1
    assert page.read_text(encoding="utf-8").count('class="night"') == 2


@pytest.mark.parametrize("trigger", ["after: no such line", "operation: 9000"])
def test_a_scenario_fails_if_its_event_never_happened(run, tmp_path, trigger):
    (tmp_path / "idle.yaml").write_text(f"{GOOD}events: [{{do: kill, {trigger}}}]\n")
    status, printed = run("idle.yaml")
    assert (status, "its trigger never came" in printed) == (1, True)
