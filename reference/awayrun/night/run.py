"""Runs an agent: starts it, monitors it, and journals what it came to.

Every launch goes through `Launcher.run`, whether it works a row, reviews one, probes the account or
writes the close-out. The agent's output goes to files, so a later watchdog can adopt a running
agent and `follow` it from the start of its output.
"""

from collections.abc import Mapping
from contextlib import suppress
from math import inf

from awayrun.account.breaker import PROBE_TIMEOUT_SECONDS
from awayrun.config.settings import Permissions, tag_of
from awayrun.engines.answers import MAX_TEXT_CHARS, bounded
from awayrun.engines.protocol import Engine, RunSpec
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.night import limits
from awayrun.night.accounts import Account
from awayrun.night.events import Ended, Interrupted, Launched, Metered, Spawned
from awayrun.night.limits import ENDING_SECONDS, RESET_DRIFT_SECONDS
from awayrun.night.queue_sync import QueueSync
from awayrun.night.runaway import RunawayWatch
from awayrun.night.runtime import Runtime, Task
from awayrun.night.state import Launch
from awayrun.outcomes import LINGER_SECONDS, SHORT_WINDOW, WEEKLY_WINDOW, Cause, Outcome, RunFacts
from awayrun.ports import Child, Command, Sandbox
from awayrun.project.plan import SetupPlan
from awayrun.queue.kinds import RowKind
from awayrun.text.characters import storable

CHUNK_BYTES = 1 << 20
CHUNKS_PER_TURN = 32
STDERR_TAIL_BYTES = 65536
SOON_SECONDS = 0.001
SEARCH_SECONDS = 1  # A reader that has yet to find its second file looks for it this often.
# A long run's cost is dated in parts this far apart, so that the window cap frees it in time.
COST_PART_SECONDS = 240
METER_SECONDS = 240


class Launcher:
    def __init__(
        self,
        runtime: Runtime,
        accounts: Mapping[str, Account],
        queue: QueueSync,
        plan: SetupPlan,
        permissions: Permissions,
    ) -> None:
        self.runtime, self.queue, self._accounts = runtime, queue, accounts
        self._plan, self._permissions = plan, permissions

    def account_of(self, launch: Launch | Launched) -> Account:
        if launch.account not in self._accounts:
            cause = f"{tag_of(launch.iteration)} ran on an engine that ENGINES no longer names"
            raise OperatorError(f"{cause}; put that back in away.env until the launch has ended")
        return self._accounts[launch.account]

    def run(self, event: Launched, prompt: str = "", turns: int = 0) -> Task[Launch]:
        """Journal a launch, and see it through. If the event names a session, that is resumed."""
        runtime, engine = self.runtime, self.account_of(event).engine
        event = event._replace(resumed=bool(event.session))
        if not (event.session or event.role == "probe" or engine.names_sessions):
            event = event._replace(session=runtime.processes.new_session_id())
        if "turns" not in engine.enforces:
            event = event._replace(max_turns=turns)
        runtime.journal.append(event)
        launch = runtime.state.launches[event.iteration]
        if launch.row in runtime.state.held:
            self.queue.mark(runtime.state.rows[launch.row])
        if payer := self._unasked_payer(engine):
            runtime.journal.append(Interrupted(launch.iteration, "api key"))
            yield from self.follow(launch, None, payer=payer)
            return launch
        command, child, failure = self._command(launch, prompt, turns), None, ""
        try:
            child = runtime.processes.spawn(command)
        except OSError as error:
            failure = f"{engine.program} could not be started: {error}"
        else:
            elapsed = round(runtime.clock.elapsed(), 3)
            runtime.journal.append(Spawned(launch.iteration, child.identity, elapsed))
        yield from self.follow(launch, child, failure)
        return launch

    def _unasked_payer(self, engine: Engine) -> str:
        """Return who would pay for a run in place of the subscription. A login can change."""
        # Claude is asked only if it answered at arming, and its output tells as well.
        is_asked = engine.account or self._plan.detected.claude_version
        if is_asked and not limits.may_use_a_key(self.runtime.settings, engine):
            with suppress(OperatorError):  # Then the run itself will fail, or say who pays.
                return engine.payer(self.runtime.processes.ask)
        return ""

    def follow(
        self, launch: Launch, child: Child | None, failure: str = "", payer: str = ""
    ) -> Task[None]:
        """Monitor a launch to its end. `child` is None if it is gone, or never started."""
        runtime, monitor = self.runtime, RunMonitor(self, launch)
        if child:
            marker = runtime.marker(launch.tag)
            yield from runtime.supervise(
                child, marker, monitor.seconds_until_deadline, monitor.outputs
            )
        if launch.cause == "runaway" or monitor.watch.has_run_away():
            if not launch.cause:
                runtime.journal.append(Interrupted(launch.iteration, "runaway"))
            monitor.watch.free_space()
        while not monitor.read():
            pass
        reader, exit_code = monitor.reader, child.exit_code if child else None
        stderr = runtime.places.iteration(launch.iteration, "err")
        reader.feed_stderr(runtime.files.read(stderr, -STDERR_TAIL_BYTES) or b"")
        outcome = reader.finish(exit_code, runtime.clock.now(), runtime.clock.zone)
        facts, cause = reader.facts, launch.cause
        facts.api_key_source = payer or facts.api_key_source
        if failure:
            # The program may be replacing itself, and probes will find out when it is back.
            outcome = Outcome("transient", failure)
        elif cause == "runaway":
            outcome = Outcome("killed", monitor.watch.problem or "it filled the disk")
        elif cause == "turns" and not facts.has_result:
            outcome = Outcome("max_turns", f"Reached maximum number of turns ({launch.max_turns})")
        elif not facts.has_result and (cause or not child or runtime.halt == "shutdown"):
            cause = cause or ("shutdown" if child else "lost")
            outcome = Outcome("killed", f"ended by the watchdog ({cause})")
        settings, state = runtime.settings, runtime.state
        outcome = limits.whose_error(launch, outcome, facts, state)
        monitor.account.circuit.update(
            lambda breaker: limits.tell_breaker(breaker, settings, state, launch, outcome, facts)
        )
        ended = runtime.secrets.mask_all(self._ended(launch, outcome, facts))
        runtime.journal.append(
            ended._replace(exit_code=exit_code, cause=cause, cost_by=monitor.cost_by)
        )
        line = f"{launch.started_at:.0f} {launch.cost_usd:.3f}\n"
        runtime.files.append(runtime.places.costs, line.encode())
        if (why := state.accounts[launch.account].fatal) and not state.fatal:
            title = f"awayrun: the night goes on without {monitor.account.engine.name}"
            runtime.notify(title, why, launch.account)

    def _command(self, launch: Launch, prompt: str, turns: int) -> Command:
        """Write the files that the launch needs, and return its command."""
        runtime = self.runtime
        invocation = self.account_of(launch).engine.command(self._spec(launch, prompt, turns))
        prefix = runtime.places.iteration(launch.iteration, "")
        stdin = f"{prefix}prompt.md"
        for path, text in {**invocation.files, stdin: invocation.stdin}.items():
            # The file is new and is of no use after a crash, so it need not be synced to the disk.
            runtime.files.append(path, text.encode(errors="replace"))
        about = {"AWAY_ROLE": launch.role, "AWAY_TAG": launch.tag, "AWAY_ROW": launch.row or None}
        cwd, marker = self._cwd(launch), runtime.marker(launch.tag)
        env = {**invocation.env, **about}
        command = Command(invocation.argv, cwd, marker, f"{prefix}json", f"{prefix}err", stdin, env)
        return command._replace(links=invocation.links, temp_folder=invocation.temp_folder)

    def _cwd(self, launch: Launch) -> str:
        if launch.lane:
            return self.runtime.workspace.lane_path(launch.lane)
        settings = self.runtime.settings
        return settings.scratch if launch.role == "probe" else settings.worktree

    def _spec(self, launch: Launch, prompt: str, turns: int) -> RunSpec:
        cwd, is_sandboxed = self._cwd(launch), self._permissions == "sandbox"
        row = self.runtime.state.rows[launch.row].queued if launch.role == "work" else None
        commands = {"check": row.check, "suite": self._plan.suite} if row else {}
        variables = self._plan.environment(cwd, is_sandboxed) if launch.lane else {}
        return RunSpec(
            launch.role,
            prompt,
            cwd,
            launch.model,
            turns,
            launch.budget_usd,
            launch.session,
            launch.resumed,
            row.kind if row else RowKind(),
            self._permissions,
            bool(launch.lane),
            self._sandbox(launch, cwd, variables)
            if is_sandboxed and launch.role != "probe"
            else Sandbox(),
            {name: line for name, line in commands.items() if line},
            variables,
            self._plan.caches,
            self.runtime.places.iteration(launch.iteration, ""),
            self.runtime.settings.effort,
        )

    def _sandbox(self, launch: Launch, lane: str, variables: Mapping[str, str | None]) -> Sandbox:
        confinement = self._plan.confinement(lane)
        paths, added = self.account_of(launch).engine.sandbox_needs()
        confinement = confinement._replace(needed=(*confinement.needed, *paths))
        return self.runtime.processes.sandbox_for(confinement, {**added, **variables})

    def _ended(self, launch: Launch, outcome: Outcome, facts: RunFacts) -> Ended:
        """Save the agent's work, and return the event that ends its launch."""
        runtime, work, problem = self.runtime, "", ""
        if launch.role == "work":
            try:
                work = runtime.workspace.snapshot(launch.lane)
            except WorkspaceError as error:
                runtime.raise_if_disk_is_full()
                problem = f"{runtime.workspace.lane_path(launch.lane)}: {error}"
        cost, estimated = limits.cost_of(launch, facts, runtime.state)
        engine, row = self.account_of(launch).engine, runtime.state.rows.get(launch.row)
        is_named = bool(launch.session) and outcome.kind == "limit"
        has_only_text = outcome.kind == "ok" and not facts.answer
        return Ended(
            launch.iteration,
            outcome.kind,
            round(max(0, runtime.clock.now() - launch.started_at), 3),
            reason="" if outcome.kind == "ok" else outcome.reason,
            scope=outcome.scope,
            resets_at=outcome.resets_at,
            cost_usd=round(cost, 6),
            estimated=estimated,
            token_cost_usd=round(facts.token_cost_usd, 6),
            session_cost_usd=facts.session_cost_usd or 0,
            turns=facts.turns,
            tokens=facts.tokens,
            has_session=bool(facts.session_id) or is_named,
            named_session="" if launch.session else facts.session_id * engine.names_sessions,
            session_is_gone=facts.session_is_gone,
            session_is_spoilt=facts.session_is_spoilt,
            # A model that only this row asks for need not stop the other rows.
            blames_setup=facts.cli_is_too_old and not (row and row.queued.model),
            api_key_source=""
            if limits.may_use_a_key(runtime.settings, engine)
            else facts.api_key_source,
            answer=bounded(facts.answer) or None,
            text=storable(facts.text[:MAX_TEXT_CHARS]) if has_only_text else "",
            activity="" if outcome.kind == "ok" else facts.activity,
            denials=facts.denials,
            refused=self._plan.confinement("").reach.denied(facts.refused),
            windows=facts.windows,
            work=work,
            problem=problem,
        )


class RunMonitor:
    """Reads a launch's output as it comes, and says when the launch must be ended."""

    def __init__(self, launcher: Launcher, launch: Launch) -> None:
        self._launcher, self._runtime, self._launch = launcher, launcher.runtime, launch
        self.stdout = self._runtime.places.iteration(launch.iteration, "json")
        self.account = launcher.account_of(launch)
        self.reader = self.account.engine.follower(
            self._runtime.places.iteration(launch.iteration, "")
        )
        self._windows: Mapping[str, tuple[float, int]] = {}  # These were journalled last.
        logs = self.stdout, self._runtime.places.iteration(launch.iteration, "err")
        self.watch = RunawayWatch(self._runtime, launch.lane, logs)
        self.cost_by: list[tuple[float, float]] = []  # Each is a time, and the least cost by then.
        self._part_began_at = -inf
        self._offset = 0
        self._heard_at = self._runtime.clock.elapsed()
        self._result_at = inf
        settings = self._runtime.settings
        allowed = PROBE_TIMEOUT_SECONDS if launch.role == "probe" else settings.lease_min * 60
        self._lease_ends = min(self._heard_at, launch.elapsed) + allowed

    def outputs(self) -> tuple[str, ...]:
        return (self.stdout, side_file) if (side_file := self.reader.side_file) else (self.stdout,)

    def read(self) -> bool:
        """Read some of the new output, and return whether that was all of it."""
        for _ in range(CHUNKS_PER_TURN):
            chunk = self._runtime.files.read(self.stdout, self._offset, CHUNK_BYTES)
            if chunk:
                self._offset += len(chunk)
                self._heard_at = self._runtime.clock.elapsed()
            self.reader.feed(chunk or b"")
            if not chunk or len(chunk) < CHUNK_BYTES:
                return True
        return False

    def seconds_until_deadline(self) -> float:
        """Return how long the launch may be left alone. At 0, its interruption is journalled."""
        caught_up, launch = self.read(), self._launch
        self._date_cost()
        self._pass_on_windows()
        seconds, cause = self._next_deadline()
        cause = launch.cause or self._reason_to_end_now() or (cause if seconds <= 0 else None)
        if not cause:
            is_searching = self.reader.side_file is None
            return (
                min(seconds, SEARCH_SECONDS if is_searching else inf) if caught_up else SOON_SECONDS
            )
        if not launch.cause:
            self._runtime.journal.append(Interrupted(launch.iteration, cause))
        if cause == "runaway":  # It gets no time to end by itself.
            self._runtime.processes.kill_tree(self._runtime.marker(launch.tag))
        return 0

    def _date_cost(self) -> None:
        now, seen = round(self._runtime.clock.now(), 3), round(self.reader.facts.token_cost_usd, 6)
        if seen <= (self.cost_by[-1][1] if self.cost_by else 0):
            return
        if 0 <= now - self._part_began_at < COST_PART_SECONDS:
            self.cost_by.pop()
        else:
            self._part_began_at = now
        self.cost_by.append((now, seen))

    def _pass_on_windows(self) -> None:
        """Tell the journal and the breaker of the account's windows, every few minutes."""
        runtime, launch, facts = self._runtime, self._launch, self.reader.facts
        if facts.windows == self._windows or facts.has_result or launch.role == "probe":
            return
        since = runtime.clock.now() - runtime.state.accounts[launch.account].read_at
        # Near FRESH_AT, the other lanes must hear at once that a window has opened.
        own_end = facts.windows.get(SHORT_WINDOW, (0, 0))[1]
        is_urgent = runtime.settings.fresh_at and own_end > self._known_end() + RESET_DRIFT_SECONDS
        if is_urgent or not 0 <= since < METER_SECONDS:
            windows = self._windows = dict(facts.windows)
            call = limits.call_of(runtime.settings, launch)
            self.account.circuit.update(lambda breaker: breaker.note_windows(call, windows))
            runtime.journal.append(Metered(launch.iteration, windows))

    def _known_end(self) -> float:
        """Return the end of the last 5-hour window that any run on the account has told of."""
        return self.account.circuit.peek().last_reset(SHORT_WINDOW)

    def _reason_to_end_now(self) -> Cause | None:
        runtime, facts, row = (
            self._runtime,
            self.reader.facts,
            self._runtime.state.held.get(self._launch.row),
        )
        if runtime.halt:
            return runtime.halt
        if self.watch.has_run_away():
            return "runaway"
        if facts.api_key_source and not limits.may_use_a_key(runtime.settings, self.account.engine):
            return "api key"
        account = self._launch.account
        if limits.pays_overage(runtime.settings, account, facts) and not facts.has_result:
            return "overage"
        if 0 < self._launch.max_turns < facts.turns and not facts.has_result:
            return "turns"
        week = None if facts.has_result else facts.windows.get(WEEKLY_WINDOW)
        if week and limits.share_left(runtime.settings, runtime.state, account, week) < 0:
            return "night share"
        return "withdrawn" if row and self._launcher.queue.is_lost(row) else None

    def _next_deadline(self) -> tuple[float, Cause | None]:
        clock, settings, facts = self._runtime.clock, self._runtime.settings, self.reader.facts
        elapsed = clock.elapsed()
        self._result_at = min(self._result_at, elapsed) if facts.has_result else inf
        silence = (
            settings.idle_min * 60 + facts.awaits_command * self.account.engine.command_seconds
        )
        deadlines: list[tuple[float, Cause]] = [
            (self._lease_ends - elapsed, "lease"),
            (self._heard_at + silence - elapsed, "idle"),
            (self._result_at + LINGER_SECONDS - elapsed, "linger"),
        ]
        if settings.fresh_at:
            now = clock.now()
            own, known = facts.windows.get(SHORT_WINDOW, (0, 0))[1], self._known_end()
            # Another run may have opened the next window since this one's last response.
            ends_at = known if known > own + RESET_DRIFT_SECONDS else own
            last = limits.usable_until(self.account.fresh_at, ends_at, now)
            deadlines.append((last - ENDING_SECONDS - now, "fresh window"))
        return min(deadlines)
