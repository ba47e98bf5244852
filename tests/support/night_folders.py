"""The folders of a repository and its nights, without git."""

from awayrun.config.env_file import render_settings
from support.queues import PLAIN


def enter_repository(tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").touch()
    monkeypatch.chdir(folder)
    return folder


def arm(repo, name, stop_at="8h"):
    """A night's queue and scratch folder."""
    worktree = repo.parent / f"shop-worktrees/away-{name}"
    scratch = worktree.with_name(f"away-{name}-run")
    (worktree / "run").mkdir(parents=True)
    (worktree / "run/queue.md").write_text(PLAIN)
    scratch.mkdir()
    values = {"WORKTREE": worktree, "RUN_DIR": worktree / "run", "SCRATCH": scratch}
    (scratch / "away.env").write_text(render_settings({**values, "STOP_AT": stop_at}), "utf-8")
    return worktree / "run/queue.md", scratch
