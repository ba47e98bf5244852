"""Reads from a repository what a nightly decides by, and joins the work of unmerged nights."""

import os
from collections.abc import Sequence

from awayrun.arming.plan_queue import PlanFile
from awayrun.errors import OperatorError
from awayrun.git.branches import Branches
from awayrun.git.command import Git
from awayrun.morning import NightOnDisk
from awayrun.morning.series import Copier
from awayrun.nightly.decision import Facts, PastNight, Phase, rows_to_work
from awayrun.nightly.records import Nightlies, Nightly
from awayrun.nights import ArmedNight, builds_on, env_paths_of, moved_rows, must_stop, read_settings
from awayrun.queue.file import read_queue_bytes
from awayrun.queue.row import Row, is_open
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles


def open_nights(checkout: str) -> dict[str, NightOnDisk]:
    """Return the nights by name, oldest first. One that cannot be read is an error."""
    files, clock = SystemFiles(), SystemClock()
    paths = env_paths_of(files, checkout)
    nights = (ArmedNight(path, read_settings(files, clock, path, os.environ)) for path in paths)
    return {night.name: NightOnDisk(night) for night in nights}


def gather(nightly: Nightly) -> Facts | None:
    """Return the facts, or None if the repository is not there."""
    if not all(os.path.exists(f"{tree}/.git") for tree in (nightly.checkout, nightly.top)):
        return None
    branches, base = Branches(nightly.checkout), nightly.base
    if base not in branches.bases() and not (base := branches.renamed_to(base)):
        raise OperatorError(f"the branch {nightly.base} is gone; set the nightly again on another")
    nights = list(map(past_night, open_nights(nightly.checkout).values()))
    rows, stays = read_queue(nightly, base)
    return Facts(base, rows, nights, stays)


def rows_for_the_nightly(night: ArmedNight) -> list[str]:
    """Return the ids of the night's rows that a nightly is going to work."""
    if not (nightly := Nightlies().find(night.checkout)):
        return []
    nights = list(map(past_night, open_nights(night.checkout).values()))
    return rows_to_work(Facts(nightly.base, (), nights)).get(night.name, [])


def read_queue(nightly: Nightly, base: str) -> tuple[Sequence[Row], bool]:
    """Return the rows of the nightly's file, and whether arming leaves that file in place."""
    path, is_default, rows = nightly.queue, nightly.is_default_queue, list[Row]()
    file = PlanFile(path, nightly.top, base, is_default)
    is_missing = is_default and not os.path.exists(path)
    if not is_missing and (data := read_queue_bytes(SystemFiles(), path)).strip():
        rows += file.queue(data, SystemClock().zone, "")[0].rows
    listing = ("ls-files", f"--with-tree=refs/heads/{base}", "--", f":(literal){path}")
    return rows, not file.may_move or bool(Git(nightly.top).attempt(*listing).output)


def past_night(night: NightOnDisk) -> PastNight:
    files, settings, phase = night.files, night.settings, _phase_of(night)
    if phase != "over":
        return PastNight(night.armed.name, settings.base, phase=phase)
    try:
        base = night.base()
    except OperatorError:  # Its base is gone, so what becomes of it is for the operator to say.
        return PastNight(night.armed.name, "", has_unmerged=True)
    rows = [
        row if row.status == "done" or is_open(row, settings.max_attempts) else _parked(row)
        for row in night.rows()
    ]
    stopped_at, earlier = files.modified_at(night.places.stop) or 0, builds_on(files, night.armed)
    return PastNight(
        night.armed.name,
        base,
        rows,
        has_unmerged=bool(night.unmerged(base)),
        builds_on=earlier or (),
        moved=moved_rows(files, night.armed),
        is_nightly=earlier is not None,
        stopped_at=0
        if night.state.ran_dry or stopped_at >= settings.last_launch_at
        else stopped_at,
    )


def _parked(row: Row) -> Row:
    return row._replace(status="blocked")


def _phase_of(night: NightOnDisk) -> Phase:
    if night.is_over():
        return "over"
    is_due = must_stop(night.files, night.clock, night.settings)
    return "abandoned" if is_due and not night.is_running() else "live"


def with_unmerged_work(base: str, nights: Sequence[NightOnDisk]) -> str:
    """Return a commit that is `base` with all that merging these nights would add to it."""
    repository, onto = nights[0].repository, nights[0].tip_of(base)
    tree = repository.find(onto).tree
    for night in filter(NightOnDisk.has_branch, nights):
        work = night.work()
        try:
            steps = Copier(night, work, runs_hooks=False).steps(work.pending(onto), tree, base)
        except OperatorError as error:
            raise night.named_in(error) from None
        tree = steps[-1][2] if steps else tree
    names = ", ".join(night.armed.name for night in nights)
    return repository.commit(tree, onto, f"chore(away): start from the unmerged work of {names}")
