"""One process of the fake Codex. It plays the same steps as the fake claude, in Codex's way."""

from awayrun.ports import Force
from awayrun.queue.row import Row
from awaysim.claude.account import Refusal
from awaysim.claude.run import Action, Exit, Print, Record, Run
from awaysim.claude.script import FakeClaude, Launch
from awaysim.claude.stream import Failure
from awaysim.codex import stream


class CodexRun(Run):
    def __init__(self, claude: FakeClaude, launch: Launch, row: Row | None) -> None:
        if not launch.resumed:
            claude.sessions_named += 1
            launch = launch._replace(
                session_id=f"0c0de000-0000-4000-8000-{claude.sessions_named:012x}"
            )
        super().__init__(claude, launch, row)
        self.family = "codex"
        self._stream = self._codex = stream.Stream(
            launch.session_id, self._model, self.family, self._session.used_usd
        )

    def start(self, claude: FakeClaude) -> list[Action]:
        actions = super().start(claude)
        if self.ending == "session_gone":
            return [Print(stream.session_is_gone(self.launch.session_id).encode(), True), Exit(1)]
        return [*self._rollout(""), *actions]

    def signal(self, claude: FakeClaude, force: Force) -> list[Action]:
        is_over = self._exit_code is not None
        actions = super().signal(claude, force)
        return actions if not actions or is_over or force == "kill" else [Exit(1)]

    def _failure(self, kind: str) -> Failure:
        return stream.FAILURES[kind]

    def _fail(self, kind: str, says: str = "") -> list[Action]:
        return super()._fail("error" if kind == "max_turns" else kind, says)  # It has no such cap.

    def _tell_quota(
        self, claude: FakeClaude, now: float, limits: list[Refusal], is_billed: bool
    ) -> list[Action]:
        service = claude.services[self.launch.account]
        is_told = not limits or is_billed or limits[-1].reset_as == "epoch"
        windows = service.windows(now, limits) if is_told else {}
        return self._rollout(self._codex.token_count(windows, service.account.overage))

    def _limit_message(self, claude: FakeClaude, limit: Refusal, now: float) -> str:
        return stream.limit_message(limit, now, claude.zone)

    def _rollout(self, text: str) -> list[Action]:
        path = stream.rollout_path("", self.launch.session_id).lstrip("/")
        return [Record(path, text.encode())] if self.launch.persists else []
