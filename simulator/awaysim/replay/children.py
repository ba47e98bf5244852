"""Stand-ins for the recorded processes. They run nothing, and end when they are told to."""

import re
from collections.abc import Sequence
from math import inf

from awayrun.core.config.places import Places
from awayrun.core.journal.events import Event
from awayrun.ports.processes import Command, Force
from awaysim.fakes.machine import Machine, Process
from awaysim.replay.cues import DECISION, Cue
from awaysim.replay.recording import Outputs

EXIT_NOT_STARTED = 127


class Agent:
    """One launch of claude. When each line came is not recorded, so blank lines fill the gaps."""

    def __init__(self, process: Process, output: tuple[bytes, bytes], ended: Event) -> None:
        self.process = process
        self._stdout, self._stderr = output
        self._exit_code: int = ended.get("exit_code", 0)
        self._printed = 0
        process.on_signal = self._signal

    def print_through(self, offset: int) -> None:
        end = self._stdout.find(b"\n", max(offset - 1, 0)) + 1 or len(self._stdout)
        self.process.print(self._stdout[self._printed : end])
        self._printed = max(end, self._printed)

    def finish(self) -> None:
        if self.process.exit_code is None:
            self.print_through(len(self._stdout))
            self.process.print(self._stderr, to_stderr=True)
            self.process.exit(self._exit_code)

    def _signal(self, force: Force) -> None:
        if force == "kill":
            self.finish()


class Children:
    def __init__(
        self,
        machine: Machine,
        places: Places,
        outputs: Outputs,
        life: Sequence[Event],
        cues: Sequence[Cue],
    ) -> None:
        self.expects: dict[str, str] = {}  # By row.
        self._machine = machine
        self._places = places
        self._outputs = outputs
        self._agents: dict[int, Agent] = {}
        self._shells: dict[str, Process] = {}  # By lane's folder.
        self._ends = {each["iteration"]: each for each in life if each["event"] == "ended"}
        self._spawned = {each["iteration"] for each in life if each["event"] == "spawned"}
        idle_seconds = life[0]["settings"]["idle_min"] * 60
        self._silent_from = {
            event["iteration"]: at - idle_seconds
            for at, what, event in cues
            if what == DECISION and event["event"] == "interrupted" and event["cause"] == "idle"
        }
        self._last_offsets = dict(news for _, what, news in cues if what == "output")

    def start_agent(self, iteration: int, process: Process) -> None:
        if iteration not in self._spawned:
            process.exit(EXIT_NOT_STARTED)
            raise OSError("it could not be started in the recorded night")
        self._add(iteration, process)

    def inherit(self, iteration: int, is_alive: bool) -> str:
        """A launch of an earlier watchdog. Returns its identity on this machine."""
        stdout, stderr = (self._places.iteration(iteration, ending) for ending in ("json", "err"))
        process = Process(self._machine, Command((), "", "", stdout, stderr))
        self._add(iteration, process)
        if not is_alive:
            self._agents[iteration].finish()
        return str(process.pid)

    def start_shell(self, process: Process) -> None:
        self._shells[process.command.cwd] = process

    def print_through(self, iteration: int, offset: int) -> None:
        if iteration in self._agents:
            self._agents[iteration].print_through(offset)

    def next_silence(self) -> float:
        now = self._machine.agenda.now
        return min((at for at in self._silent_from.values() if at > now), default=inf)

    def show_life(self) -> None:
        for iteration, agent in self._agents.items():
            now, silent_from = self._machine.agenda.now, self._silent_from.get(iteration, inf)
            if now <= silent_from and agent.process.exit_code is None:
                agent.process.print(b"\n")
            if now >= silent_from and iteration in self._last_offsets:
                # It may have been noted later, but it was said before the silence.
                agent.print_through(self._last_offsets[iteration])

    def bring_about(self, event: Event) -> None:
        """End the process whose end this decision reports."""
        name = event["event"]
        if name == "ended" and event["iteration"] in self._agents:
            self._agents[event["iteration"]].finish()
        elif name in ("checked", "lane_ready", "lane_failed") and not event.get("retired"):
            shell = self._shells.get(self._places.lane(event["lane"]))
            if shell and shell.exit_code is None:
                self._end_shell(shell, event)

    def forget(self, iteration: int) -> None:
        """So that memory holds only the output of what is running."""
        self._agents.pop(iteration, None)
        self._machine.disk.remove(self._places.iteration(iteration, "json"))

    def _add(self, iteration: int, process: Process) -> None:
        ended = self._ends.get(iteration, {})
        self._agents[iteration] = Agent(process, self._outputs(iteration), ended)

    def _end_shell(self, shell: Process, event: Event) -> None:
        problem, output = event.get("problem", ""), event.get("output", "")
        if problem.startswith("still running"):
            return
        if not problem:
            # Only the end of the output is in the journal.
            output = f"{self.expects.get(event.get('row', ''), '')}\n{output}"
        shell.print(output.encode(errors="replace"))
        status = re.fullmatch(r"exit (-?\d+)", problem)
        has_run = not problem or problem.startswith("its output lacks")
        shell.exit(int(status[1]) if status else 0 if has_run else EXIT_NOT_STARTED)
