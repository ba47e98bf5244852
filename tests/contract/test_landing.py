"""What a sandboxed run of the real CLI may land, and what is masked. All secrets are decoys."""

import json

import pytest

from support.checkout import ROOT
from support.real_cli import DONE, bash, work
from support.repos import git

pytestmark = pytest.mark.contract

FINISH = bash("echo done > Q-01.txt")
DECOY = "decoy-value-4711"


def test_secrets_and_a_link_go_back_to_the_agent_and_only_the_rest_lands(arm, cli):
    night = arm(["test -f Q-01.txt"])
    stray = bash((ROOT / "fixtures/cases/stray-secrets.sh").read_text() + "ln -s /etc outside")
    mend = bash("rm .env.local id_ed25519 outside")
    model = work(night, cli, {"Q-01": [stray, FINISH, DONE, mend]})
    assert night.rows() == [("done", 1)], night.output()
    told = json.dumps([request.body for request in model.requests])
    for words in ("holds a token", "holds a private key", "a link out of the repository"):
        assert words in told
    history = git(night.lane, "log", "-p", "HEAD")
    assert ("ship.py" in history, "sk_live" in history, "made-up" in history) == (
        True,
        False,
        False,
    )


def test_a_passed_secret_that_a_check_prints_is_masked(arm, cli):
    night = arm(['echo "Error: $COURIER_TOKEN"; false'], PASS_ENV="COURIER_TOKEN")
    night.env["COURIER_TOKEN"] = DECOY
    model = work(night, cli, {"Q-01": [FINISH]})
    assert night.events("checked", purpose="check")[-1]["output"] == "Error: [masked]"
    assert DECOY not in json.dumps([request.body for request in model.requests]) + night.output()


def test_a_command_that_fills_the_lane_is_ended_and_the_next_row_lands(arm, cli):
    night = arm(["test -f Q-01.txt", "test -f Q-02.txt"], LANE_MAX_GB="0.02", MAX_ATTEMPTS="1")
    flood = bash("while true; do head -c 5000000 /dev/zero >> flood; sleep 0.1; done")
    work(night, cli, {"Q-01": [flood], "Q-02": [bash("echo done > Q-02.txt")]})
    assert night.rows() == [("blocked", 1), ("done", 1)], night.output()
    assert night.events("interrupted", cause="runaway")
