"""Works out which repository, night and queue a command means, from `--repo` and `--date`.

Wherever `repo` is None, the repository of the current folder is meant.
"""

import argparse
import os
from contextlib import suppress

from awayrun.errors import OperatorError
from awayrun.nights import (
    WORKTREES_SUFFIX,
    ArmedNight,
    env_paths_of,
    find_checkout,
    is_under_way,
    name_of,
    read_settings,
)
from awayrun.queue.file import DEFAULT_QUEUE, read_queue_bytes
from awayrun.queue.table import Queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.schedulers.port import default_scheduler
from awayrun.system.schedulers.restart import rests_until


def add_repo_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", metavar="PATH", help="the repository (default: the current one)")


def add_night_options(parser: argparse.ArgumentParser) -> None:
    add_repo_option(parser)
    parser.add_argument(
        "--date", help="the night, such as 2027-01-02 or 2027-01-02-2 (default: the newest)"
    )


def find_night(args: argparse.Namespace) -> ArmedNight:
    return load_night(find_env_path(args))


def find_env_path(args: argparse.Namespace) -> str:
    checkout = require_checkout(args.repo)
    paths = env_paths_of(SystemFiles(), checkout)
    if not paths:
        raise OperatorError(
            f"no night was armed for {checkout}, or `away clean` has removed it; start one with"
            " `away run`. `away history` shows past nights, and `away nightly` a coming one"
        )
    wanted = [path for path in paths if not args.date or name_of(path) == args.date]
    if not wanted:
        names = ", ".join(map(name_of, paths))
        raise OperatorError(f"{checkout} has no night {args.date}; it has {names}")
    return wanted[-1]


def night_under_way(repo: str | None) -> ArmedNight | None:
    """Return the newest night, if it can still start a row."""
    files, checkout = SystemFiles(), checkout_of(repo)
    if not checkout or not (paths := env_paths_of(files, checkout)):
        return None
    night = load_night(paths[-1])
    return night if is_under_way(files, SystemClock(), night.settings) else None


def next_firing(night: ArmedNight) -> float | None:
    """Return when the night's task next fires and may start a watchdog."""
    scheduler = default_scheduler()
    at = scheduler.next_firing(scheduler.name_for(night.usual_task_name, night.folder))
    return at and max(at, rests_until(night.settings.scratch))


def nights_of(repo: str | None) -> list[ArmedNight]:
    """Return the repository's nights, oldest first, without those whose settings are broken."""
    checkout = checkout_of(repo)
    nights = []
    for path in env_paths_of(SystemFiles(), checkout) if checkout else ():
        with suppress(OperatorError):
            nights.append(load_night(path))
    return nights


def default_queue(repo: str | None) -> str:
    """Return the checkout's queue, unless the current folder or linked worktree has its own."""
    checkout, here = checkout_of(repo), real_path(DEFAULT_QUEUE)
    if not checkout:
        return here
    shared = f"{checkout}/{DEFAULT_QUEUE}"
    for path in (here, f"{operators_top(repo)}/{DEFAULT_QUEUE}"):
        if path != shared and not _is_in_a_night(path, checkout) and _is_a_queue(path):
            return path
    return shared


def _is_a_queue(path: str) -> bool:
    """Return whether the file is a queue. A tracked file that does not parse as one is not."""
    if not os.path.exists(path):
        return False
    try:
        Queue.parse(read_queue_bytes(SystemFiles(), path), path, SystemClock().zone)
    except OperatorError:
        from awayrun.git.command import Git

        return not Git(os.path.dirname(path)).attempt("ls-files", DEFAULT_QUEUE).output
    return True


def _is_in_a_night(path: str, checkout: str) -> bool:
    return path.startswith(f"{checkout}{WORKTREES_SUFFIX}/away-")


def load_night(env_path: str) -> ArmedNight:
    return ArmedNight(env_path, read_settings(SystemFiles(), SystemClock(), env_path, os.environ))


def require_checkout(repo: str | None) -> str:
    checkout = checkout_of(repo)
    if checkout is None:
        folder = real_path(repo or ".")
        raise OperatorError(f"{folder} is not in a git repository; go to one, or give --repo")
    return checkout


def checkout_of(repo: str | None) -> str | None:
    if repo and not os.path.isdir(real_path(repo)):
        raise OperatorError("there is no such folder; --repo takes a repository's path", repo)
    return find_checkout(SystemFiles(), real_path(repo or "."))


def start_folder(repo: str | None) -> str:
    """Return the current folder, or the one that `--repo` names if we are not inside that."""
    here = real_path(".")
    if not repo:
        return here
    named = real_path(repo)
    return here if top_of(here) == top_of(named) == named else named


def operators_top(repo: str | None) -> str:
    """Return the working tree that the operator is in. In a night's folders, it is the checkout."""
    checkout, folder = require_checkout(repo), start_folder(repo)
    return checkout if _is_in_a_night(folder, checkout) else top_of(folder) or checkout


def top_of(folder: str) -> str | None:
    """Return the top of the working tree that holds the folder, which may be a linked worktree."""
    from pathlib import Path

    tops = (path for path in (Path(folder), *Path(folder).parents) if (path / ".git").exists())
    return next((path.as_posix() for path in tops), None)


def real_path(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path)).replace(os.sep, "/")
