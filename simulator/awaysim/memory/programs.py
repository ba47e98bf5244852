"""The programs of the simulated machine: a shell, and claude."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from awayrun.ports.processes import Force
from awaysim.claude.actions import Action, Commit, Edit, Exit, MarkRow, Orphan, Print, Spend
from awaysim.claude.launch import Launch
from awaysim.claude.run import Run
from awaysim.fakes.machine import Process
from awaysim.scenario import shell
from awaysim.scenario.queue_text import next_claimable, with_marks

if TYPE_CHECKING:
    from awaysim.memory.world import World

SHELL_START_SECONDS = 1.0
EXIT_NOT_FOUND = 127


def run_shell(
    process: Process, files: Mapping[str, str], touch: Callable[[str], None]
) -> shell.Effect:
    try:
        effect = shell.run(str(process.command.argv), files)
    except ValueError as error:
        effect = shell.Effect(EXIT_NOT_FOUND, f"{error}\n", 0, ())

    def finish() -> None:
        if process.exit_code is None:
            for path in effect.touched:
                if path not in files:
                    touch(path)
            if effect.output:
                process.print(effect.output.encode())
            process.exit(effect.exit_code)

    process.machine.agenda.after(SHELL_START_SECONDS + effect.seconds, finish)
    return effect


class ClaudeHost:
    """Carries out one run's actions."""

    def __init__(self, world: "World", process: Process, launch: Launch) -> None:
        self._world = world
        self._process = process
        self._edited: set[str] = set()
        self._is_marking = False  # It waits for the queue's lock,
        self._held_up: list[Action] = []  # and these wait for that.
        self.on_exit: Callable[[], None] | None = None
        if launch.role == "orchestrate":
            attempts = world.settings.max_attempts
            row = next_claimable(world.queue.parse(), world.wall_time, attempts, launch.model)
        else:
            row = world.queue.row(launch.subject) if launch.role in ("work", "review") else None
        self.run = Run(world.claude, launch, row)

    def start(self) -> None:
        self._process.on_signal = self._signal
        self._world.observer.launched(self._process, self.run)
        self._go_on(self.run.start(self._world.claude))

    def _advance(self) -> None:
        if self._process.exit_code is None:
            self._go_on(self.run.advance(self._world.claude, self._world.agenda.now))

    def _signal(self, force: Force) -> None:
        self._perform(self.run.signal(self._world.claude, force))

    def _go_on(self, actions: list[Action]) -> None:
        self._perform(actions)
        if self._process.exit_code is None and not self._held_up:
            self._world.agenda.after(self.run.delay, self._advance)

    def _perform(self, actions: list[Action]) -> None:
        world, process = self._world, self._process
        for index, action in enumerate(actions):
            if isinstance(action, Print):
                process.print(*action)
            elif isinstance(action, Spend):
                world.book(process, self.run, action)
            elif isinstance(action, Edit):
                self._edit(action)
            elif isinstance(action, Exit):
                process.exit(action.code)
                if self.on_exit:
                    self.on_exit()
            elif isinstance(action, Orphan):
                Process(world.machine, process.command)
            elif isinstance(action, Commit):
                self._commit(action.message)
            else:
                is_next = not self._is_marking
                if is_next:
                    self._mark(action)
                # Work goes on behind a claim, but the run does not end before its row is marked.
                if self._is_marking and not action.leased:
                    self._held_up = actions[index + is_next :]
                    return

    def _edit(self, edit: Edit) -> None:
        repository, folder = self._world.repository, self._process.command.cwd
        if folder in self._world.disk.folders:
            text = edit.applied_to(repository.files_at(folder))
            repository.edit_at(folder, edit.path, text)
            self._world.observer.edited(self._process, edit.path, text)
            self._edited.add(edit.path)

    def _commit(self, message: str) -> None:
        repository = self._world.repository
        files, tip = repository.worktree_files(), repository.tree(repository.tip())
        edits = {path: files.get(path) for path in self._edited if files.get(path) != tip.get(path)}
        if edits and not repository.refusal():
            repository.commit_in_worktree(edits, message)

    def _mark(self, mark: MarkRow) -> None:
        world = self._world
        lease_until = world.wall_time + world.settings.lease_min * 60
        self._is_marking = True
        world.queue.edit(
            lambda data: with_marks(
                data, mark.row_id, mark.cells, mark.leased * lease_until, world.zone
            ),
            by=self._process,
            then=self._marked,
        )

    def _marked(self) -> None:
        self._is_marking, actions, self._held_up = False, self._held_up, []
        if actions:
            self._go_on(actions)
