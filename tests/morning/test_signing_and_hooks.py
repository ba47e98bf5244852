"""What reaches the base branch has passed the repository's hooks, and is signed if need be."""

import json
import shutil
import subprocess

import pytest

from support.mornings import LANDED
from support.programs import shell_program
from support.repos import EMAIL, commit, write

REFUSES_KEYS = "if git diff --cached | grep -q sk_live_; then echo 'A key!'; exit 1; fi"


def say_in_journal(night, **facts):
    """Make the journal say this of every row's hooks. With no facts it is as release 0.1.0's."""
    path = night.scratch() / "journal.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in (line for line in lines if line["event"] in ("landing", "settled")):
        line.pop("hooks_ran", None)
        line.update(facts)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


@pytest.fixture
def unhooked(night):
    say_in_journal(night)
    return night


def sign_with_ssh(night, key):
    for name, value in {
        "gpg.format": "ssh",
        "user.signingkey": key,
        "commit.gpgsign": "yes",
    }.items():
        night.git("config", name, str(value))


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="it needs ssh-keygen")
def test_every_commit_is_signed_if_the_operator_signs(night, home):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", home / "decoy"], check=True)
    (home / "signers").write_text(f"{EMAIL} {(home / 'decoy.pub').read_text()}")
    night.git("config", "gpg.ssh.allowedSignersFile", str(home / "signers"))
    sign_with_ssh(night, home / "decoy")
    night.away("merge", "--with-run-folder")
    assert night.git("log", "--format=%G?", f"{night.start}..main").split() == ["G"] * 5


def test_nothing_is_merged_unsigned_when_signing_fails(night, home):
    sign_with_ssh(night, home / "no-such-key")
    before = night.snapshot()
    assert "cannot sign" in night.away("merge", "--no-verify", status=1)
    assert night.snapshot() == before


def test_a_hooks_refusal_holds_and_names_the_row(unhooked):
    unhooked.hook("pre-commit", REFUSES_KEYS)
    before = unhooked.snapshot()
    shown = unhooked.away("merge", status=1)
    assert "pre-commit hook refuses Q-03" in shown and "A key!" in shown
    assert unhooked.snapshot() == before
    unhooked.away("drop", "Q-03")
    unhooked.away("merge")
    assert unhooked.merged() == ["Q-01", "Q-02", "Q-04"]


def test_no_verify_skips_the_hooks(unhooked):
    unhooked.hook("pre-commit", REFUSES_KEYS)
    unhooked.away("merge", "--no-verify")
    assert unhooked.merged() == LANDED


@pytest.mark.parametrize(
    ("facts", "due"),
    [
        ({}, {"pre-commit", "commit-msg"}),
        ({"hooks_ran": True}, set()),
        ({"hooks_ran": True, "hooks_skipped": ["commit-msg"]}, {"commit-msg"}),
    ],
)
def test_only_the_hooks_that_did_not_run_at_night_run_at_the_merge(night, home, facts, due):
    say_in_journal(night, **facts)
    (home / "ran").touch()
    for name in ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout"):
        night.hook(name, f"echo {name} >> {home}/ran")
    night.away("merge")
    assert sorted((home / "ran").read_text().split()) == sorted([*due] * 4)


def test_a_hook_may_format_the_work_and_add_to_its_message(unhooked):
    upper = 'for f in $(git diff --cached --name-only -- a.txt); do echo "# ok" >> $f; done'
    unhooked.hook("pre-commit", f"{upper}; git add -A")
    unhooked.hook("commit-msg", 'sed -i.old "1s/^/SHOP-1 /" "$1"')
    write(unhooked.repo, {"build/tool": "x"})
    assert "Running" in unhooked.away("merge")
    assert (unhooked.repo / "a.txt").read_text().startswith("two\n")
    assert "# ok" in (unhooked.repo / "a.txt").read_text()
    assert unhooked.git("log", "-1", "--format=%s").startswith("SHOP-1 ")
    assert unhooked.git("log", "main", "--", "build") == ""
    unhooked.away("clean")
    assert (unhooked.repo / "build/tool").exists()


def test_hooks_come_from_the_checkout_and_find_its_ignored_tools(unhooked):
    unhooked.git("config", "core.hooksPath", "build/hooks")
    shell_program(unhooked.repo / "build/hooks/pre-commit", "exec build/scan")
    shell_program(unhooked.repo / "build/scan", REFUSES_KEYS)
    assert "refuses Q-03" in unhooked.away("merge", status=1)


def test_the_copies_survive_a_garbage_collection(unhooked):
    commit(unhooked.repo, {"other.txt": "x"})
    unhooked.hook("commit-msg", f"env -i git -C {unhooked.repo} prune --expire=now")
    unhooked.away("merge")
    assert unhooked.merged() == LANDED
    unhooked.git("fsck", "--connectivity-only")
