"""`away status` and `away report` on real git, locks and processes."""

import json
import os
import re
import subprocess

from support.polling import eventually
from support.programs import python_program


def test_a_night_from_arming_to_the_morning(operator, tmp_path):
    operator.write_queue("write a.txt hello", "ask b.txt")
    operator.arm("--permissions", "allowlist")
    assert "Armed, but not started" in operator.away("status")
    assert "has not started" in operator.away("report", status=1)

    (operator.home / "hold").touch()
    env = {**os.environ, "CLAUDE": str(operator.claude)}
    watchdog = subprocess.Popen(
        operator.command("watchdog", operator.scratch() / "away.env"), env=env
    )
    watcher = None
    try:
        eventually(operator.launches)
        status = json.loads(operator.away("status", "--json"))
        assert (status["alive"], status["running"][0]["row"]) == (True, "Q-01")
        watchdog.kill()
        watchdog.wait()
        assert json.loads(operator.away("status", "--json"))["state"] == "dead"
        assert "its watchdog is not running**" in operator.away("report")
        command = operator.command("status", "--watch")
        watcher = subprocess.Popen(
            command, cwd=operator.repo, stdout=subprocess.PIPE, encoding="utf-8"
        )
        assert watcher.stdout.readline().startswith("Night ")
        (operator.home / "hold").unlink()
        operator.away("watchdog", operator.scratch() / "away.env")
        watched = watcher.communicate(timeout=60)[0]
    finally:
        (operator.home / "hold").unlink(missing_ok=True)
        for process in filter(None, (watchdog, watcher)):
            process.kill()
            process.wait()
    assert "Q-01 verified" in watched
    assert (operator.run_dir() / "morning-report.md").as_posix() in watched

    report = operator.away("report")
    pasted = re.search("`(git show refs/.*)`", report)[1]
    assert "b.txt" in subprocess.check_output(pasted, shell=True, cwd=operator.repo, text=True)
    operator.away("report", "--html", tmp_path / "night.html")
    assert "+hello" in (tmp_path / "night.html").read_text(encoding="utf-8")
    browser = python_program(tmp_path / "browser", "import sys; print(sys.argv[1])")
    opened = operator.away("report", "--open", BROWSER=str(browser))
    assert (operator.scratch() / "morning-report.html").as_uri() in opened

    answer = re.search("`(away answer .*)`", report)[1].replace("…", "Tabs")
    subprocess.run(answer, shell=True, cwd=operator.repo, check=True)
    assert "### Answered (1)" in operator.away("report")


def test_after_a_drop_the_status_says_that_the_merge_checks_again(operator):
    operator.write_queue("write a.txt hello", "write b.txt hello")
    operator.arm("--permissions", "allowlist")
    operator.away("watchdog", operator.scratch() / "away.env")
    status = operator.away("status")
    assert "failed before, passed after; changed a.txt" in status
    assert "final checks" not in status
    operator.away("drop", "Q-02")
    assert "The final checks of 1 row have not run" in operator.away("status")
    assert "Checking 1 row(s)" in operator.away("merge")
    assert json.loads(operator.away("status", "--json"))["final_checks_due"] == []
