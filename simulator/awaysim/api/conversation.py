"""One launch of the real CLI, answered as the scenario's model and account would.

The fake's own run says what the model does and what the service refuses. Counting turns, costs
and budgets, running tools and wording the output are left to the CLI.
"""

import shlex
import time
from contextlib import closing
from math import inf
from pathlib import Path

import psutil

from awaysim.api import replies
from awaysim.api.replies import Block, Message, Reply, text, tool
from awaysim.api.server import Request
from awaysim.claude.account import Refusal, Service
from awaysim.claude.run import Action, Edit, Exit, Run, Spend
from awaysim.claude.stream import Stream
from awaysim.stub.state import SharedState
from awaysim.stub.timing import ClockClient

FREE = (0, 0)
SAVING_SECONDS = 2
POLL_SECONDS = 0.01


class Conversation:
    def __init__(self, shared: SharedState, home: Path, clock_port: int, first: Request) -> None:
        self._home = home
        self._shared = shared
        self._port = clock_port
        self._start = shared.start(first.caller)
        # The request shows which credential the CLI really sent, so that decides who pays.
        launch = self._start.launch._replace(has_api_key=first.by_api_key)
        with shared.edit() as state:
            self._run = Run(state.claude, launch, self._start.row)
            self._run.start(state.claude)
        self._tokens = Stream("", "", self._run.family).tokens
        self._is_over = False

    def reply(self) -> Reply:
        run = self._run
        with closing(ClockClient(self._port, self._start.pid)) as client:
            while not self._is_over:
                if client.pause(run.delay, lambda: False):
                    with self._shared.edit() as state:
                        run.signal(state.claude, "interrupt")
                    return None
                with self._shared.edit() as state:
                    service = state.claude.service
                    limits = service.blockers(client.true, run.family)
                    actions = state.count_spend(run.advance(state.claude, client.true))
                self._is_over = any(isinstance(action, Exit) for action in actions)
                for action in actions:
                    if isinstance(action, Spend):
                        overage = limits[0] if action.billed and limits else None
                        headers = self._headers(service, client.true, overage)
                        return Message(self._blocks(actions), self._tokens(action.usd), headers)
            return self._after_the_end(client.true)

    def _headers(self, service: Service, now: float, overage: Refusal | None) -> dict[str, str]:
        if self._run.by_api_key:
            return {}
        windows = service.windows(now, service.blockers(now, self._run.family) if overage else [])
        return replies.quota_headers(windows, overage, bool(overage))

    def _blocks(self, actions: list[Action]) -> list[Block]:
        run, plan = self._run, self._run.plan
        calls = self._editing([action for action in actions if isinstance(action, Edit)])
        if run.ending != "ok":
            return calls or [self._look_around()]
        if run.launch.wants_answer and plan.answer:
            return [*calls, tool("StructuredOutput", **plan.answer)]
        return calls or [text(plan.step.says or "Done.")]

    def _after_the_end(self, now: float) -> Reply:
        run = self._run
        if run.refusal and run.ending == "limit":
            service = self._shared.read().claude.service
            limits = [*service.blockers(now, run.family), run.refusal]
            return replies.limit_error(run.refusal, service.windows(now, limits))
        if run.ending in replies.ERRORS:
            return replies.error(run.ending, run.plan.step.says)
        if run.ending == "max_turns" and run.launch.max_turns < inf:
            return Message([self._look_around()], FREE)
        if run.ending == "killed":
            self._crash()
            return None
        return Message([text(run.plan.step.says or "Done.")], FREE)

    def _crash(self) -> None:
        """Kill the CLI once it has saved its session, as it would have before a real crash."""
        pattern = f".claude/projects/*/{self._run.launch.session_id}.jsonl"
        deadline = time.monotonic() + SAVING_SECONDS
        while time.monotonic() < deadline and not any(
            b'"assistant"' in path.read_bytes() for path in self._home.glob(pattern)
        ):
            time.sleep(POLL_SECONDS)
        psutil.Process(self._start.pid).kill()

    def _editing(self, edits: list[Edit]) -> list[Block]:
        before = {
            edit.path: path.read_text("utf-8")
            for edit in edits
            if (path := Path(self._start.cwd, edit.path)).is_file()
        }
        after = dict(before)
        for edit in edits:
            new = edit.applied_to(after)
            after.pop(edit.path, None)
            after |= {} if new is None else {edit.path: new}
        calls = [tool("Bash", command=f"rm {shlex.quote(name)}") for name in before.keys() - after]
        for name, content in after.items():
            file_path = f"{self._start.cwd}/{name}"
            # The CLI overwrites only what the model has read.
            calls += [tool("Read", file_path=file_path)] if name in before else []
            calls.append(tool("Write", file_path=file_path, content=content))
        return calls

    def _look_around(self) -> Block:
        return tool("Read", file_path=f"{self._start.cwd}/.git/HEAD")
