"""What may land and how it is committed, with real git and the real sandbox."""

import os
import subprocess
import sys

import pytest

from awayrun.night.events import ACCEPT, RECHECK
from support import scenarios
from support.checkout import ROOT
from support.programs import shell_program
from support.repos import DATE, commit, git, write
from support.scripted import answering, journal, play, prompts, script_night, standings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the agents are shell scripts")

CASES = ROOT / "fixtures/cases"
BRANCH = f"away/{DATE}"
DECOY = "decoy-value-4711"
KEY_FILE = "printf -- '-----BEGIN %s KEY-----\\nMIIEvQIBADANBgkq\\n' PRIVATE"
TESTED = {"test_sum.py": "import unittest\n", "total.py": "def total():\n    return 1\n"}
OWN_TEST = """
printf 'def total():\\n    return 2\\n' > total.py
printf 'import unittest, total\\nclass T(unittest.TestCase):\\n' > test_new.py
printf '    def test_it(self):\\n        self.assertEqual(total.total(), 2)\\n' >> test_new.py
"""


def everything_recorded(operator):
    """Return all that was committed, reported or put in a prompt."""
    texts = [git(operator.repo, "log", "-p", BRANCH), *prompts(operator, "")]
    return "".join([*texts, (operator.scratch() / "journal.jsonl").read_text()])


def test_what_must_not_land_goes_back_once_and_is_then_parked(operator):
    commit(operator.repo, {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    write(operator.repo, {".env": f"COURIER_KEY={DECOY}\n"})
    submodule = "git config -f .gitmodules submodule.s.path sub; mkdir -p sub; touch sub/a"
    secrets, link = ((CASES / name).read_text() for name in ("stray-secrets.sh", "link-modules.sh"))
    cases = {
        ".env.local:1 holds a token, id_ed25519:1 holds a private key": secrets,
        "node_modules is a link out of": f"CHECKOUT={operator.repo}; rm -f node_modules; {link}",
        "settings.py:1 holds the value of one of your secrets": "cp .env settings.py",
        "dump.bin is very large": "head -c 6000000 /dev/zero > dump.bin",
        "a/node_modules/ is a folder of": "mkdir -p a/node_modules; touch a/node_modules/b",
        "sub is a submodule": submodule,
    }
    play(operator, {}, [("true", agent) for agent in cases.values()])
    for row, words in zip(operator.rows().values(), cases, strict=True):
        assert (row["status"], words in row["evidence"]) == ("blocked", True), row["evidence"]
        assert words.partition(",")[0] in prompts(operator, f"work {row['id']}")[1]
    assert len(prompts(operator, "work")) == 2 * len(cases)
    recorded = everything_recorded(operator)
    assert [each for each in (DECOY, "sk_live_q", "made-up") if each in recorded] == []


def test_fixtures_inner_links_allowed_paths_and_mended_work_land(operator):
    other_key = KEY_FILE.replace("MIIE", "MHcC")
    rows = [
        ("test -f a", f"touch a; mkdir -p tests/keys; {KEY_FILE} > tests/keys/server.pem"),
        ("test -f b/c", "mkdir b; ln -s ../README.md b/c"),
        ("test -f data/d", "mkdir data; head -c 6000000 /dev/zero > data/d"),
        ("test -f e", f"if test -f e; then rm key; else touch e; {other_key} > key; fi"),
    ]
    play(operator, {}, rows, "--allow-path", "data/*")
    assert set(standings(operator).values()) == {"verified"}
    assert [line["row"] for line in journal(operator, "sent_back")] == ["Q-04"]
    assert "key" not in operator.files_on(BRANCH)


def test_a_secret_that_a_check_or_an_agent_prints_is_masked_everywhere(operator):
    agent = "touch a" + answering(summary=f"I used {DECOY}.", commit_message=f"Use {DECOY}")
    spelt = f"echo Error: {DECOY[:5]}''{DECOY[5:]}"
    rows = [("test -f a", agent), (f"{spelt}; false", "touch b")]
    said = play(operator, {}, rows, env={"COURIER_TOKEN": DECOY})
    assert "Error: [masked]" in operator.rows()["Q-02"]["evidence"]
    assert "Use [masked]" in git(operator.repo, "log", BRANCH)
    assert DECOY not in said.partition("watchdog up")[2] + everything_recorded(operator)


def test_a_check_or_agent_that_fills_the_disk_fails_its_row_and_the_night_goes_on(operator):
    flood = "touch b.py; while :; do head -c 5000000 /dev/zero >> flood; sleep 0.05; done"
    rows = [("if test -f a; then echo first; yes; fi; false", "touch a"), ("true", flood)]
    env = {"LANE_MAX_GB": "0.02", "MAX_ATTEMPTS": "1"}
    play(operator, {}, [*rows, ("test -f c", "touch c")], env=env)
    found = operator.rows()
    assert "it printed more than 100 MB" in found["Q-01"]["evidence"]
    assert "it wrote more than 0.02 GB" in found["Q-02"]["evidence"]
    assert standings(operator)["Q-03"] == "verified"
    logs = [path.read_bytes() for path in operator.scratch().glob("*.check-*.log")]
    assert any(log.startswith(b"first\n") and b"was cut" in log for log in logs)
    assert max(map(len, logs)) < 3_000_000
    kept = found["Q-02"]["evidence"].split()[-1]
    assert {"b.py", "flood"} & set(operator.files_on(kept)) == {"b.py"}


def test_the_agent_words_the_commit_and_mends_what_the_hooks_refuse(operator):
    hooks = operator.repo / ".git/hooks"
    shell_program(hooks / "pre-commit", (CASES / "secret-hook.sh").read_text())
    shell_program(hooks / "commit-msg", 'grep -q "^SHOP-" "$1" || ! echo Error: name a ticket')
    commit_message = answering(commit_message="SHOP-2 Add b")
    rows = [
        ("test -f a", "echo sk_live_ > a" + answering(commit_message="SHOP-1 Add a")),
        ("test -f b", f"if test -f b; then {commit_message} else touch b; fi"),
    ]
    play(operator, {}, rows)
    assert standings(operator) == {"Q-01": "blocked", "Q-02": "verified"}
    assert "the pre-commit hook refused it" in operator.rows()["Q-01"]["evidence"]
    first, second = prompts(operator, "work Q-02")
    assert git(operator.repo, "log", "-1", "--format=%s", "main") in first
    assert "name a ticket" in second
    assert "SHOP-2 Add b" in git(operator.repo, "log", "--format=%s", BRANCH).splitlines()


@pytest.mark.parametrize("body", ["no-such-linter", "touch OUTSIDE/ran"])
def test_a_hook_that_cannot_run_confined_is_left_for_the_merge(operator, body, sandbox):
    hook = operator.repo / ".githooks/pre-commit"
    shell_program(hook, body.replace("OUTSIDE", str(operator.home)))
    git(operator.repo, "config", "core.hooksPath", ".githooks")
    play(operator, {}, [("test -f a", "touch a")])
    assert journal(operator, "settled")[0]["hooks_skipped"] == ["pre-commit"]
    assert not os.path.exists(operator.home / "ran")


def test_source_that_git_ignores_is_told_kept_and_reported(operator):
    hidden = "mkdir -p web/lib; echo 1 > web/lib/util.js; touch a"
    mended = "mkdir -p api/lib; touch b; test -f api/lib/b.js && echo '!api/lib/' >> .gitignore"
    rows = [("test -f a", hidden), ("test -f b", f"{mended} || touch api/lib/b.js")]
    play(operator, {".gitignore": "lib/\n"}, rows)
    assert "web/lib/util.js" in prompts(operator, "work Q-01")[1]
    assert "web/lib/util.js" not in "".join(prompts(operator, "work Q-02"))
    assert "api/lib/b.js" in operator.files_on(BRANCH)
    ref = f"refs/away/{DATE}/Q-01-iter-002-ignored"
    assert git(operator.repo, "show", f"{ref}:web/lib/util.js") == "1"
    assert "web/lib/util.js" in operator.away("report")


def test_git_gc_during_a_check_loses_nothing(operator):
    shell_program(prune := operator.home / "prune", f"git -C {operator.repo} gc -q --prune=now")
    play(operator, {}, [(f"{prune}; test -f a", "echo new > a")], "--permissions", "allowlist")
    assert standings(operator) == {"Q-01": "verified"}
    assert git(operator.repo, "show", f"{BRANCH}:a") == "new"


@pytest.mark.parametrize(
    ("agent", "options", "standing"),
    [
        (OWN_TEST + answering(check="python3 -m unittest test_new"), (), "verified"),
        ("echo More. >> README.md", (), "reviewed"),
        ("echo More. >> README.md" + answering(check="grep -q More README.md"), (), "reviewed"),
        (
            OWN_TEST + answering(check="touch HOME/ran; python3 -m unittest test_new"),
            ("--permissions", "allowlist"),
            "reviewed",
        ),
    ],
)
def test_a_task_without_a_check_is_judged_by_the_test_that_its_agent_names(
    operator, agent, options, standing, request
):
    if standing == "verified":
        request.getfixturevalue("sandbox")  # Only there is an agent's own check run.
    play(operator, TESTED, [("", agent.replace("HOME", str(operator.home)))], "--suite=", *options)
    assert standings(operator) == {"Q-01": standing}
    assert not (operator.home / "ran").exists()


def test_each_row_ticks_its_own_box_and_the_plan_then_offers_only_the_rest(operator):
    plan = "# Jars\n\nWe sell jam.\n\n" + "".join(
        f"- [ ] Make {n}; check: `test -f {n}`\n" for n in "abc"
    )
    script_night(operator, {"plan.md": plan}, [("", "touch a"), ("", "touch b"), ("", "touch x")])
    operator.queue = operator.repo / "plan.md"
    operator.away("run", *operator.options("--lanes", "2"))
    assert standings(operator) == {"Q-01": "verified", "Q-02": "verified", "Q-03": "blocked"}
    assert len(prompts(operator, "work")) == 3
    assert "We sell jam." in prompts(operator, "work")[0]
    operator.away("merge")
    assert operator.queue.read_text() == plan.replace("[ ]", "[x]", 2)


@pytest.mark.parametrize(
    ("request_word", "standing"), [(RECHECK, "verified"), (ACCEPT, "accepted")]
)
def test_kept_work_is_judged_again_without_a_launch(request_word, standing):
    check = "grep -q done Q-01.txt" if standing == "verified" else "false"
    record = scenarios.play(f"""
        queue: [{{check: "false"}}, {{}}]
        events:
          - do: edit_row
            at: +15m
            row: {{id: Q-01, status: pending, check: "{check}", evidence: {request_word}}}
    """)
    results = [event for event in record.events if event["event"] == "settled"]
    assert [(e["row"], e["result"]) for e in results][::2] == [
        ("Q-01", "blocked"),
        ("Q-01", standing),
    ]
    launches = [event.get("row") for event in record.events if event["event"] == "launched"]
    assert launches.count("Q-01") == 1


def test_the_scratch_folder_is_private_and_clean_takes_the_transcripts_too(operator):
    play(operator, {}, [("test -f a", f"touch a; echo {DECOY} > b")], env={"A_TOKEN": DECOY})
    assert operator.scratch().stat().st_mode & 0o777 == 0o700
    operator.away("report", "--html", page := operator.home / "page.html", A_TOKEN=DECOY)
    assert ("+[masked]" in page.read_text(), DECOY in page.read_text()) == (True, False)
    session = journal(operator, "launched")[0]["session"]
    projects = operator.home / ".claude/projects"
    write(
        projects, {f"lane/{session}.jsonl": "", f"lane/{session}/tool": "", "own/other.jsonl": ""}
    )
    operator.away("clean")
    assert [path.name for path in projects.rglob("*")] == ["own", "other.jsonl"]
    assert "lanes" not in git(operator.repo, "for-each-ref")


def test_disarm_and_clean_work_on_a_full_disk(operator, tmp_path):
    (disk := tmp_path / "shop-worktrees").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", disk]).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        flood = "if test -f a; then yes; fi; false"
        play(operator, {}, [(flood, "touch a"), ("test -f b", "touch b")])
        assert standings(operator) == {"Q-01": "blocked", "Q-02": "verified"}
        operator.away("merge")
        (operator.scratch() / "STOP").unlink()
        for command in ("disarm", "clean"):
            subprocess.run(f"cat /dev/zero >> {disk}/filler", shell=True, capture_output=True)
            operator.away(command)
        assert not operator.scratch().exists()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_no_proposal_is_written_through_a_link_that_has_landed(operator):
    (outside := operator.home / "outside").mkdir()
    agent = f"mkdir my-projects; ln -s {outside} my-projects/proposals; touch a"
    closeout = answering(proposals=[{"title": "Sell jam", "body": "It sells."}])
    play(operator, {}, [("test -f a", agent)], "--allow-path", "my-projects", closeout=closeout)
    assert standings(operator) == {"Q-01": "verified"}
    assert list(outside.iterdir()) == []
    assert list(operator.scratch().rglob("proposal-sell-jam-*.md"))
