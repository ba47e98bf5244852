"""Both real CLIs in one night, which `away arm` hands to a scheduler."""

import json
import shlex
import time

import pytest

from awayrun.layout import USER_SETTINGS_FILE
from awaysim.api.codex_replies import Quota
from awaysim.api.isolation import CLI_ENV
from awaysim.api.replies import limit_error
from awaysim.api.server import serving
from awaysim.claude.account import Refusal
from support import real_cli, real_codex
from support.polling import eventually
from support.programs import shell_program
from support.repos import DATE, git, write

pytestmark = pytest.mark.contract


def test_claude_meets_its_limit_in_mid_row_and_codex_finishes_it(
    operator, fake_crontab, cli, codex, home, tmp_path
):
    limit = limit_error(Refusal("limit", time.time(), time.time() + 3600), {})
    model = real_cli.Model({"Q-01": [real_cli.bash("echo half > a.txt"), limit]})
    backend = real_codex.Backend({"Q-01": [real_codex.shell("echo whole >> a.txt")]})
    reset = int(time.time()) + 7200
    backend.quota = Quota({"five_hour": (0.2, reset), "seven_day": (0.1, reset)})
    operator.write_queue(("write a.txt", "grep -q half a.txt && grep -q whole a.txt", ""))
    with serving(model) as url, backend.serving(codex, home, tmp_path / "backend") as program:
        # A task inherits no credential, so the dummy one is in the program.
        words = [f"{name}={value}" for name, value in CLI_ENV.items()]
        line = shlex.join(["env", *words, f"ANTHROPIC_BASE_URL={url}", cli])
        operator.claude = shell_program(tmp_path / "claude", f'exec {line} "$@"')
        options = operator.options("--engines", "claude,codex", "--codex", program)
        try:
            plan = operator.away("arm", *options)
            eventually(lambda: "away" not in fake_crontab.read_text(), 120)
        finally:
            operator.away("disarm", "--now")
        write(home, {USER_SETTINGS_FILE: f"ENGINES=claude,codex\nCODEX={program}\n"})
        health = operator.away("health", status=1, CLAUDE_REAL_BIN=str(operator.claude))
    assert "(ChatGPT) for codex" in plan and "logged in (ChatGPT)" in health
    (row,) = json.loads(operator.away("status", "--json"))["rows"]
    assert (row["standing"], row["worked_by"]) == ("verified", ["claude", "codex"])
    assert git(operator.repo, "show", f"away/{DATE}:a.txt") == "half\nwhole"
    assert operator.rows()["Q-01"]["attempts"] == 1 and "was cut short" in backend.sent()
    assert "worked by claude, then codex" in operator.away("report")
    assert "codex 5-hour    20% used" in operator.away("status", "--all")
    transcripts = ".codex/sessions/**/*.jsonl"
    assert list(home.glob(transcripts))
    operator.away("clean", "--force")
    assert not list(home.glob(transcripts))
