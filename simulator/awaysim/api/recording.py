"""Records the real CLI again with a fixture's command line, and compares the two recordings."""

import json
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from awayrun.engines.claude.reader import OutputReader
from awayrun.errors import OperatorError
from awayrun.git.command import Git
from awaysim.api.isolation import CLI_ENV, leave_network
from awaysim.api.replies import (
    Message,
    Reply,
    Windows,
    error,
    limit_error,
    quota_headers,
    text,
    tool,
)
from awaysim.api.server import Request, serving
from awaysim.claude.account import Refusal
from awaysim.real.armed import bare_environment, make_repository
from awaysim.scenario.steps import Window

HOUR_SECONDS = 3600
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RESET = re.compile(r"(?:[A-Z][a-z]{2} \d+, )?(?:\d{4}, )?\d+(?::\d+)?[ap]m")
_MODEL = re.compile(r"claude-[a-z]+[-\d]*")
# This matches a port or a count of tokens.
_AMOUNT = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=~))\d+")


class Case(NamedTuple):
    # The last reply is repeated for ever. At a None, the CLI is interrupted.
    replies: Sequence[Reply]
    resets_at: int | None = None  # This is the reset that a reader should find.


def cases(now: float, project: str) -> dict[str, Case]:
    """Return what the API answers in each recording, by the name of its fixture."""
    hour = int(now // HOUR_SECONDS * HOUR_SECONDS)
    soon, later = hour + 3 * HOUR_SECONDS, hour + 96 * HOUR_SECONDS
    usual: Windows = {"five_hour": (0.42, soon), "seven_day": (0.17, later)}
    spent: Windows = {**usual, "five_hour": (1, soon)}

    def limit(window: Window, until: int) -> Refusal:
        return Refusal("limit", now, until, window)

    def served(*blocks: dict[str, object]) -> Message:
        return Message(blocks, headers=quota_headers(usual))

    five_hour, done = limit("five_hour", soon), served(text("Done."))
    limited = Case([limit_error(five_hour, spent)], soon)
    busy = Case([served(tool("Bash", command="echo working"))])
    write = served(tool("Write", file_path=f"{project}/hello.txt", content="hello\n"))
    commit = served(tool("Bash", command="git add -A && git commit -qm hello"))
    return {
        "cap-budget-on-final-answer-json": Case([done]),
        "cap-budget-stream": busy,
        "cap-budget-text": busy,
        "cap-max-turns-json": busy,
        "cap-max-turns-text": busy,
        "err-400-credit-stream": Case([error("billing")]),
        "err-400-prompt-too-long-text": Case([error("context")]),
        "err-401-oauth-stream": Case([error("auth")]),
        "err-404-model-text": Case([error("usage_error")]),
        "err-529-stream": Case([error("transient")]),
        "err-not-logged-in-stream": Case([done]),
        "limit-5h-json": limited,
        "limit-5h-stream": limited,
        "limit-5h-text": limited,
        "limit-7d-opus-stream": Case([limit_error(limit("opus", later), usual)], later),
        "limit-both-windows-stream": Case(
            [limit_error(five_hour, {**spent, "seven_day": (1, later)})], later
        ),
        "limit-no-reset-stream": Case([limit_error(five_hour._replace(reset_as="none"), spent)]),
        "ok-apikey-stream": Case([Message([text("Done.")])]),
        "ok-tools-commit-stream": Case([write, commit, done]),
        "ok-using-overage-stream": Case(
            [done._replace(headers=quota_headers(spent, five_hour, on_overage=True))]
        ),
        "resume-unknown-session-stream": Case([done]),
        "schema-ok-text": Case([served(tool("StructuredOutput", status="done", summary="Done."))]),
        "signal-int-during-request-stream": Case([None]),
        "usage-unknown-flag-text": Case([done]),
    }


Recording = dict[str, Any]

MAX_RUN_SECONDS = 60
PUBLIC_HOME = "/home/user"
KEPT_LIST_ENTRIES = 3
CREDENTIALS = {"oauth": "CLAUDE_CODE_OAUTH_TOKEN", "key": "ANTHROPIC_API_KEY"}


def record_again(cli: str, name: str, old: Recording) -> Recording:
    leave_network()
    with tempfile.TemporaryDirectory(prefix="awaysim-") as folder:
        home, now = Path(folder).resolve(), time.time()
        project = home / "project"
        make_repository(Git(str(project)), {"README.md": "A project.\n"})
        case, requests = cases(now, str(project))[name], 0
        env = bare_environment(home, home) | CLI_ENV | {"TZ": old["tz"], "TMPDIR": str(home)}
        del env[CREDENTIALS["oauth"]]
        env |= {CREDENTIALS[old["auth"]]: "dummy"} if old["auth"] in CREDENTIALS else {}

        def respond(_: Request) -> Reply:
            nonlocal requests
            requests += 1
            reply = case.replies[min(requests, len(case.replies)) - 1]
            if reply is None:
                process.send_signal(signal.SIGINT)
            return reply

        with (
            serving(respond) as url,
            subprocess.Popen(
                [cli, *old["argv"][1:]],
                cwd=project,
                env=env | old["env"] | {"ANTHROPIC_BASE_URL": url},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
            ) as process,
        ):
            try:
                stdout, stderr = process.communicate(old["stdin"], MAX_RUN_SECONDS)
            except subprocess.TimeoutExpired:
                raise OperatorError(
                    f"{name} had not ended after {MAX_RUN_SECONDS} s", cli
                ) from None
            finally:
                process.kill()
        seconds = time.time() - now
        version = subprocess.run([cli, "--version"], env=env, capture_output=True, text=True).stdout
    return {key: value for key, value in old.items() if key != "observed"} | {
        "cli_version": version.partition(" ")[0].strip(),
        "recorded_at": int(now),
        "exit_code": process.returncode,
        "stdout": "\n".join(map(_cut, _public(stdout, home).split("\n"))),
        "stderr": _public(stderr, home),
        # The kind and scope are labels: a reader that no longer finds them must fail its test.
        "expect": old["expect"] | {"resets_at": case.resets_at},
        "wall_s": round(seconds, 2),
        "api_requests": requests,
    }


def _public(output: str, home: Path) -> str:
    """Replace this machine's paths, also where the CLI spells them with dashes."""
    dashed = "".join(each if each.isalnum() else "-" for each in str(home))
    return output.replace(str(home), PUBLIC_HOME).replace(dashed, PUBLIC_HOME.replace("/", "-"))


def _cut(line: str) -> str:
    if not line.startswith('{"type":"system","subtype":"init"'):
        return line
    event = {
        key: value[:KEPT_LIST_ENTRIES] if isinstance(value, list) else value
        for key, value in json.loads(line).items()
    }
    return json.dumps(event, separators=(",", ":"), ensure_ascii=False)


def conclusions(run: Recording) -> dict[str, object]:
    """Return what the watchdog would conclude from a recording."""
    reader = OutputReader()
    reader.feed(run["stdout"].encode())
    reader.feed_stderr(run["stderr"].encode())
    outcome = reader.finish(run["exit_code"], run["recorded_at"], ZoneInfo(run["tz"]))
    facts, served = reader.facts, run["expect"]["resets_at"]
    return {
        "kind": outcome.kind,
        "scope": outcome.scope,
        "reset": "as served" if outcome.resets_at == served else outcome.resets_at,
        "has a session": bool(facts.session_id),
        "session is gone": facts.session_is_gone,
        "API key": facts.api_key_source,
        "overage": facts.using_overage,
        "windows": sorted(facts.windows),
        "has an answer": facts.answer is not None,
        "has a cost": facts.session_cost_usd is not None,
        "denials": len(facts.denials),
    }


def changed_conclusions(old: Recording, new: Recording) -> list[str]:
    was, now = conclusions(old), conclusions(new)
    return [f"{key}: {was[key]} -> {now[key]}" for key in was if was[key] != now[key]]


def changed_shape(old: Recording, new: Recording) -> list[str]:
    was, now = set(_shape(old)), set(_shape(new))
    return [f"{'-' if line in was else '+'} {line}" for line in sorted(was ^ now)]


def _shape(run: Recording) -> Iterator[str]:
    yield f"exit status {run['exit_code']}"
    for stream in ("stdout", "stderr"):
        for line in filter(None, run[stream].split("\n")):
            try:
                event = json.loads(line)
            except ValueError:
                event = None
            if not isinstance(event, dict):
                yield f"{stream}: {_timeless(line)}"
                continue
            name = "/".join(event[key] for key in ("type", "subtype") if key in event) or "answer"
            yield from _fields(name, event)
            if event.get("is_error"):
                for said in event.get("errors") or [event.get("result", "")]:
                    yield f"{name} says: {_timeless(said)}"


def _fields(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            # A tool's input and result are the script's and the machine's, not the CLI's.
            if key not in ("input", "tool_input", "tool_use_result"):
                yield from _fields(f"{path}.{_MODEL.sub('MODEL', key)}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(f"{path}[]", inner)
    else:
        kinds = {str: "text", bool: "boolean", type(None): "null"}
        yield f"{path}: {kinds.get(type(value), 'number')}"


def _timeless(words: str) -> str:
    return _AMOUNT.sub("N", _RESET.sub("TIME", _UUID.sub("ID", words)))
