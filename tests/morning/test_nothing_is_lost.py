"""Whatever the operator and `away` do, in any order, nothing of value becomes unreachable.

Each piece of work is a file with a text of its own. That text must stay in a working tree, or in a
blob that a ref, a HEAD or the stash reaches. Reflogs do not count.

For a longer run, set PYTEST_MORNINGS to the number of mornings, and PYTEST_MORNING_SEED.
"""

import itertools
import os
import re
import signal
import subprocess
from hashlib import sha1

from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from support.mornings import CRASHED, LANDED, SECRET
from support.repos import BRANCH, write

MORNINGS = int(os.environ.get("PYTEST_MORNINGS", "8"))
SEED = int(os.environ.get("PYTEST_MORNING_SEED", "0"))
WORK = {"Q-01": "one", "Q-02": "better", "Q-03": SECRET, "Q-04": "two", "Q-05": "five"}
QUICK = "--no-verify"

rows = st.sampled_from(LANDED)
commands = st.one_of(
    st.sampled_from([("merge", QUICK), ("merge",), ("merge", "--with-run-folder", QUICK)]),
    st.sampled_from([("clean",), ("clean", "--all")]),
    st.tuples(st.just("drop"), rows),
    st.tuples(st.just("merge"), rows, st.just(QUICK)),
    st.tuples(st.just("redo"), rows, st.just("Again.")),
    st.sampled_from([("accept", "Q-05"), ("recheck", "Q-05"), ("pr", QUICK)]),
    st.just(("edit", "Q-05", "--check", "test -f e.txt")),
)
cuts = st.tuples(st.sampled_from(["SIGKILL", "SIGINT"]), st.integers(0, 70))
places = st.sampled_from(["checkout", "worktree"])


def blob_of(text):
    return sha1(f"blob {len(text) + 1}\0{text}\n".encode()).hexdigest()


class Mornings(RuleBasedStateMachine):
    def __init__(self, night):
        super().__init__()
        self.night = night.restore()
        self.folders = {"checkout": night.repo, "worktree": night.worktree()}
        self.numbers = itertools.count()
        self.precious = set(WORK.values())
        self.may_have_the_key = False  # Main may, since it was merged before any drop.
        self.may_have_notes = False
        self.sh("git clone -q --bare --single-branch . ../remote; git remote add origin ../remote")

    def sh(self, line, place="checkout"):
        """Run the operator's own git, which may refuse. Return its output, or None if it did."""
        if not self.folders[place].exists():
            return None
        done = subprocess.run(line, shell=True, cwd=self.folders[place], capture_output=True)
        return None if done.returncode else done.stdout.decode()

    def is_rebasing(self, place):
        return self.sh('test -d "$(git rev-parse --git-path rebase-merge)"', place) is not None

    def new_file(self, place, folder=""):
        name = f"mine-{next(self.numbers)}"
        write(self.folders[place], {f"{folder}{name}": f"{name}\n"})
        self.precious.add(name)
        return name

    # What `away` does

    @rule(words=commands)
    def run(self, words):
        self.away([words])

    @rule(words=commands, cut=cuts)
    def interrupt(self, words, cut):
        self.away([words], (signal.Signals[cut[0]], cut[1]))

    @rule(first=commands, second=commands)
    def run_two_at_once(self, first, second):
        self.away([first, second])

    @rule()
    def merge_and_clean(self):
        self.away([("merge", QUICK)])
        self.away([("clean",)])

    def away(self, lines, cut=None):
        own = f"git rev-list --exclude={BRANCH} --branches --tags"
        before = self.sh(own).split()
        self.may_have_notes |= any("--with-run-folder" in words for words in lines)
        self.may_have_the_key |= not self.is_key_reverted() and any("merge" in w for w in lines)
        running = [self.night.start_command(*words, cut=cut) for words in lines]
        results = [command.wait() for command in running]
        for status, printed in results:
            assert status != CRASHED and (cut or status in (0, 1)), printed
        assert {*before} <= {*self.sh(own).split()}, "a commit of the operator's is gone"
        self.forget_dropped_work()
        if not cut and all(status == 0 for status, _ in results):
            self.require_that_the_queue_agrees_with_the_branch()

    def reverted(self):
        """Return the verb by which each row was taken back."""
        log = self.sh(f"git log --format=%s {BRANCH} --") or ""
        return {row: verb for verb, row in re.findall(r"revert\(away\): (\w+) (\S+)", log)}

    def is_key_reverted(self):
        return "Q-03" in self.reverted()

    def forget_dropped_work(self):
        self.precious -= {WORK[row] for row, verb in self.reverted().items() if verb == "drop"}

    def require_that_the_queue_agrees_with_the_branch(self):
        if self.sh("git branch --show-current", "worktree") == f"{BRANCH}\n":
            queue, reverted = self.night.rows(), self.reverted()
            wanted = {"drop": "blocked", "redo": "pending", None: "done"}
            assert [queue[r]["status"] for r in LANDED] == [wanted[reverted.get(r)] for r in LANDED]

    # What the operator does

    @initialize(is_rebasing=st.booleans())
    def wake_up(self, is_rebasing):
        if is_rebasing:
            self.start_or_end_a_rebase(ending="")

    @rule(place=places, how=st.sampled_from(["commit", "detach", "stash", "leave", "ignore"]))
    def write_a_file(self, place, how):
        if not self.folders[place].exists() or self.is_rebasing(place):
            return  # Aborting the rebase would discard a commit, by the operator's own choice.
        name = self.new_file(place, "build/" if how == "ignore" else "")
        commit = f"git add {name} && git commit -m {name} {name}"
        lines = {
            "commit": commit,
            "detach": f"git switch --detach && {commit}",
            "stash": f"git stash push -u -- {name}",
            "leave": "git config status.showUntrackedFiles no",
        }
        self.sh(lines.get(how, "true"), place)

    @rule(place=places)
    def go_back_to_the_branch(self, place):
        if not self.is_rebasing(place):
            branch = "main" if place == "checkout" else BRANCH
            saving = f"git symbolic-ref HEAD || git branch saved-{next(self.numbers)}"
            self.sh(f"({saving}) && git switch {branch}", place)

    @rule(ending=st.sampled_from(["--abort", "--continue"]))
    def start_or_end_a_rebase(self, ending):
        if self.is_rebasing("checkout"):
            self.sh(f"git rebase {ending}")
        elif self.sh("git symbolic-ref HEAD"):  # Rebasing a detached HEAD takes it off every ref.
            pausing = "GIT_SEQUENCE_EDITOR=\"sed -i.old '1s/pick/edit/'\""
            self.sh(f"{pausing} git rebase --interactive --force-rebase {self.night.start}~")

    @rule()
    def rename_a_file(self):
        if not self.is_rebasing("checkout"):
            self.sh("git mv README.md GUIDE.md && git commit -m Rename")

    @rule()
    def squash_the_night(self):
        if self.is_rebasing("checkout"):
            return
        self.may_have_notes = self.may_have_the_key = True
        if self.sh(f"git merge --squash {BRANCH} && git commit -m Squash") is None:
            self.sh("git reset --merge")
        else:
            self.precious -= {WORK["Q-01"]} if "Q-04" not in self.reverted() else set()

    @rule()
    def collect_garbage(self):
        self.sh("git -c gc.reflogExpire=now -c gc.reflogExpireUnreachable=now gc --prune=now")

    # What must hold

    @invariant()
    def nothing_is_lost(self):
        # A ref of kept work also reaches the rows before it, and must not vouch for those.
        tips = "--exclude='refs/away/*' --all $(git stash list --format=%H)"
        reachable = self.sh(f"git rev-list --objects {tips}")
        assert reachable, "the repository is damaged"
        kept = "git for-each-ref --format='%(refname)' 'refs/away/*/Q-*'"
        reachable += self.sh(f"for ref in $({kept}); do git diff-tree -r $ref; done")
        for text in self.precious:
            files = (top / sub / text for top in self.folders.values() for sub in ("", "build"))
            assert blob_of(text) in reachable or any(map(os.path.exists, files)), text

    @invariant()
    def main_has_only_the_work(self):
        objects = self.sh("git rev-list --objects main")
        assert self.may_have_the_key or blob_of(SECRET) not in objects
        assert self.may_have_notes or "my-projects" not in objects

    def teardown(self):
        """End the morning as anyone would, and abort a rebase that was forgotten."""
        self.merge_and_clean()
        self.sh("git rebase --abort")
        self.nothing_is_lost()
        self.main_has_only_the_work()


def test_nothing_is_lost(night):
    machine = seed(SEED)(lambda: Mornings(night))
    limits = settings(max_examples=MORNINGS, stateful_step_count=10, phases=[Phase.generate])
    run_state_machine_as_test(machine, settings=limits)
