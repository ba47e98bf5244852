"""`away pr`, with a bare remote, and the real `gh` against a stand-in on the loopback."""

import re
import shutil

import pytest

from awayrun.git.remotes import site_of
from support.github import HOST, GitHub
from support.mornings import LANDED, SECRET
from support.repos import BRANCH, commit, git
from support.servers import listening

GH = shutil.which("gh")
WHOLE = f"{BRANCH}-pr"
QUICK = "--no-verify"


@pytest.fixture
def remote(night, monkeypatch):
    """A bare repository that the checkout knows by an address on GitHub. There is no `gh`."""
    bare, url = night.repo.parent / "remote.git", f"http://{HOST}/acme/shop.git"
    night.git("clone", "--quiet", "--bare", "--single-branch", ".", str(bare))
    night.git("remote", "add", "origin", url)
    night.git("config", f"url.{bare}.insteadOf", url)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "gh" else which(name))
    return bare


@pytest.fixture
def pulls(remote, night, monkeypatch):
    if not GH:
        pytest.skip("it needs GitHub's gh")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: GH if name == "gh" else which(name))
    night.git("remote", "add", "upstream", f"http://{HOST}/someone/else.git")
    with listening(GitHub) as server:
        proxy = f"http://127.0.0.1:{server.port}"
        decoys = {"GH_TOKEN": "decoy", "GH_HOST": HOST, "GH_NO_UPDATE_NOTIFIER": "1"}
        for name, value in (decoys | {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("DO_NOT_TRACK", "1")
        yield server.seen


def rows_on(remote, branch):
    return re.findall(r"Away-Row: (\S+)", git(remote, "log", "--reverse", f"main..{branch}"))


def test_without_gh_it_pushes_only_the_work_and_prints_the_address(night, remote):
    commit(night.repo, {"private.txt": "Not pushed yet.\n"})
    night.git("config", "push.followTags", "true")
    night.git("tag", "-am", "Mine", "v1", night.start)
    night.away("drop", "Q-03")
    shown = night.away("pr")
    assert f"http://{HOST}/acme/shop/compare/main...{WHOLE}?expand=1" in shown
    assert git(remote, "for-each-ref", "--format=%(refname:short)").split() == [WHOLE, "main"]
    assert rows_on(remote, WHOLE) == ["Q-01", "Q-02", "Q-04"]
    pushed = git(remote, "log", "-p", "--all")
    assert not any(part in pushed for part in (SECRET, "private.txt", "my-projects"))
    assert night.merged() == []


def test_no_other_command_pushes(night, remote):
    night.hook("post-commit", "git push origin HEAD:refs/heads/leak")
    night.hook("pre-commit", "true")
    night.away("merge", "--with-run-folder")
    night.away("clean")
    assert git(remote, "rev-list", "--all", f"^{night.start}") == ""


def test_running_it_again_changes_only_what_has_changed(night, remote):
    night.away("pr", GIT_COMMITTER_DATE="2001-01-01T00:00Z")
    first = git(remote, "rev-list", WHOLE).split()
    assert "is up to date" in night.away("pr")
    night.away("drop", "Q-03")
    night.away("pr", QUICK)
    assert rows_on(remote, WHOLE) == ["Q-01", "Q-02", "Q-04"]
    assert git(remote, "rev-list", WHOLE).split()[1:] == first[2:]


def test_a_colleagues_commit_is_never_overwritten(night, remote):
    night.away("pr", "Q-01", QUICK)
    identity = ("-c", "user.name=Kim", "-c", "user.email=kim@example.com")
    theirs = git(remote, *identity, "commit-tree", "-p", WHOLE, "-m", "Fix", f"{WHOLE}^{{tree}}")
    git(remote, "update-ref", f"refs/heads/{WHOLE}", theirs)
    assert "commits that this night did not push" in night.away("pr", status=1)
    assert git(remote, "rev-parse", WHOLE) == theirs


def test_the_pre_push_hook_is_obeyed(night, remote):
    night.hook("pre-push", "echo Not on Fridays; exit 1")
    assert "Not on Fridays" in night.away("pr", status=1)
    assert git(remote, "branch", "--list", "away/*") == ""


def test_the_checks_run_on_the_remotes_base(night, remote):
    commit(night.repo, {"suite.sh": "test ! -f key.txt\n"})
    night.git("push", "origin", "main")
    night.git("reset", "--hard", "HEAD~")
    assert "The suite fails from Q-03 on" in night.away("pr", "Q-03", status=1)
    assert git(remote, "branch", "--list", "away/*") == ""


def test_a_row_that_fails_alone_is_stacked_on_the_earlier_ones(night, remote):
    commit(night.repo, {"suite.sh": "test ! -f key.txt || test -f a.txt\n"})
    night.git("push", "origin", "main")
    night.away("pr", "--per-row", "Q-01", "Q-03")
    assert rows_on(remote, f"{BRANCH}-row-Q-03") == ["Q-01", "Q-03"]


def test_a_missing_remote_or_base_is_explained(night, remote):
    assert "no remote mine" in night.away("pr", "--remote", "mine", status=1)
    assert "origin has no branch dev" in night.away("pr", "--base", "dev", status=1)
    night.git("remote", "remove", "origin")
    assert "has no remote" in night.away("pr", status=1)


def test_a_pull_request_is_opened_and_then_updated(night, remote, pulls):
    message = "Tidy\n\nCloses #99\n\nAway-Row: Q-04\nCloses #7"
    commit(night.worktree(), {"b.txt": "b\n"}, message)
    assert f"Opened http://{HOST}/acme/shop/pull/1" in night.away("pr", QUICK, "--draft")
    (pull,) = pulls
    assert (pull["headRefName"], pull["baseRefName"], pull["draft"]) == (WHOLE, "main", True)
    assert "- **Q-03, verified**: write key.txt" in pull["body"]
    assert "  - Proof: failed before, passed after" in pull["body"]
    assert "\nCloses #7\n" in pull["body"] and "#99" not in pull["body"]
    assert rows_on(remote, WHOLE) == [*LANDED, "Q-04"]
    pull["body"] = f"Mine above.\n{pull['body']}\nMine below."
    night.away("drop", "Q-03")
    assert "Updated" in night.away("pr", QUICK)
    assert len(pulls) == 1 and "Q-03" not in pull["body"]
    assert pull["body"].startswith("Mine above.") and pull["body"].endswith("Mine below.")


def test_per_row_stacks_only_what_needs_it_and_closes_what_is_dropped(night, remote, pulls):
    def state():
        names = ((pull["headRefName"], pull["baseRefName"], pull["state"]) for pull in pulls)
        return [" ".join(each).replace(f"{BRANCH}-row-", "") for each in names]

    night.away("pr", "--per-row", QUICK)
    assert state() == ["Q-01 main OPEN", "Q-04 Q-01 OPEN", "Q-02 main OPEN", "Q-03 main OPEN"]
    assert rows_on(remote, f"{BRANCH}-row-Q-02") == ["Q-02"]
    git(remote, "update-ref", "refs/heads/main", f"{BRANCH}-row-Q-01")
    pulls[0]["state"] = "MERGED"
    night.away("drop", "Q-03")
    night.away("pr", "--per-row", QUICK)
    assert state() == ["Q-01 main MERGED", "Q-04 main OPEN", "Q-02 main OPEN", "Q-03 main CLOSED"]


def test_a_gh_that_is_not_logged_in_leaves_the_address(night, remote, pulls, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    shown = night.away("pr", status=1)
    assert "the work is pushed, but gh failed" in shown and "/compare/main..." in shown


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("git@example.com:acme/shop.git", "https://example.com/acme/shop"),
        ("ssh://git@example.com:2222/acme/shop", "https://example.com/acme/shop"),
        ("https://kim:decoy@example.com:8443/a/b/shop.git/", "https://example.com:8443/a/b/shop"),
        ("/srv/shop.git", None),
        ("file:///srv/shop.git", None),
        ("C:/srv/shop.git", None),
    ],
)
def test_a_remotes_address_holds_no_password(url, address):
    site = site_of(url)
    assert (site and site.address) == address
