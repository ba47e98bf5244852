"""Makes a recording of the real CLI again, with the command line of the old one."""

import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from awayrun.errors import OperatorError
from awayrun.system.git.command import Git
from awaysim.api.cases import cases
from awaysim.api.isolation import CLI_ENV, leave_network
from awaysim.api.replies import Reply
from awaysim.api.server import Request, serving
from awaysim.real.stage import bare_environment, make_repository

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
    """The CLI also spells a folder with dashes, as the name of its sessions' folder."""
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
