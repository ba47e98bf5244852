"""The README's commands, run as they are written."""

import os
import re
import subprocess

from support.checkout import ROOT
from support.programs import shell_program

SET_UP, NIGHT, JOBS = re.findall(
    r"```sh\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S
)


def shell(operator, script):
    env = os.environ | dict.fromkeys(("CLAUDE", "CLAUDE_REAL_BIN"), str(operator.claude))
    done = subprocess.run(
        ["sh", "-ec", script], cwd=operator.repo, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_from_a_repository_to_a_merged_night(operator, fake_crontab):
    assert "1 reviewed" in shell(operator, NIGHT)
    assert (operator.repo / "CONTRIBUTING.md").read_text()
    assert not operator.worktree().parent.exists()


def test_a_guarded_job_is_scheduled_and_healthy(operator, fake_crontab):
    shell_program(operator.home / ".discord/notify.sh", "")
    shown = shell(operator, f"{JOBS.rstrip()} || test $? = 1")
    assert "digest" in shown
    # This machine may have no cron daemon.
    assert set(re.findall(r"^warning +(\w+)", shown, re.M)) <= {"scheduler"}
    assert "digest" in fake_crontab.read_text()


def test_ci_runs_the_two_set_up_commands():
    ci = (ROOT / ".ci/run").read_text().splitlines()
    commands = [line.partition("#")[0].strip() for line in SET_UP.splitlines()]
    assert len(commands) == 2
    assert set(commands) <= set(ci)
