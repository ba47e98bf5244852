import os
import shutil
import subprocess
import sys
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.commands.options import load_night
from awayrun.config.env_file import make_settings, parse_settings, render_settings
from awayrun.config.setting_table import SETTINGS
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError

PLACES = {"WORKTREE": "/src/tree", "RUN_DIR": "/src/tree/run", "SCRATCH": "/src/run"}
BASE = render_settings({**PLACES, "STOP_AT": "1970-01-02 07:00"})
DEFAULTS = Settings("/src/tree", "/src/tree/run", "/src/run", 31 * 3600)


def read(more="", **environ):
    data = (BASE + more).encode()
    return parse_settings(data, "away.env", {"HOME": "/home/me", **environ}, 0, UTC)


def test_the_table_has_every_field():
    assert [setting.key.lower() for setting in SETTINGS] == list(Settings._fields[:-1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_line_endings_and_byte_order_marks(encoding, newline):
    data = f"{BASE}PY='/usr/bin/python3'\nSUITE='make café'\nLANES=2\n".replace("\n", newline)
    settings = parse_settings(data.encode(encoding), "away.env", {}, 0, UTC)
    assert settings == DEFAULTS._replace(suite="make café", lanes=2)


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("  export MAX_TURNS = 20  # fewer", "max_turns", 20),
        ("set -a; LANES=2; LANES=3", "lanes", 3),
        ("export FAIL_MAX=1 LANES=2\nexport LANES", "lanes", 2),
        ("IDLE_MIN=0.05", "idle_min", 0.05),
        ("WINDOW_CAP_USD=-1", "window_cap_usd", -1),
        ("BUDGET_USD= # unset", "budget_usd", 25),
        ("ALLOW_OVERAGE=Yes", "allow_overage", True),
        ("BILLING=API\nNIGHT_CAP_USD=9.5", "billing", "api"),
        ("STOP_AT=1970-01-01 07:00:05", "stop_at", 25205),
        ("FRESH_AT=9am", "fresh_at", "9am"),
        ("SUITE='echo $HOME `x` \\n # y'", "suite", "echo $HOME `x` \\n # y"),
        ('SUITE="a \\"b\\" \\$c \\d"#e', "suite", 'a "b" $c \\d#e'),
        ("SUITE='a\nb'", "suite", "a\nb"),
        ('PROMPT_TEMPLATE="${SCRATCH}/p.md"', "prompt_template", "/src/run/p.md"),
        ("PROMPT_TEMPLATE=p.md", "prompt_template", "/src/run/p.md"),
        ("CLAUDE=${OTHER:-stub}", "claude", "stub"),
        ("CLAUDE='~/bin/claude'", "claude", "/home/me/bin/claude"),
        ("WRITABLE='~/.npm; /a b/:/c'", "writable", ("/home/me/.npm", "/a b", "/c")),
        ("ALLOW_PORT='5432, 6379;5432 80'", "allow_port", (5432, 6379, 80)),
        (
            "ALLOW_HOST='Registries,*.a.org b.io:8443'",
            "allow_host",
            ("registries", "*.a.org", "b.io:8443"),
        ),
        ("ALLOW_HOST='https://me:pw@Pkg.a.org./simple/?x=1'", "allow_host", ("pkg.a.org",)),
        ("COPY='./.env, web\\my certs/'", "copy", (".env", "web/my certs")),
        ("BASE=feature/labels", "base", "feature/labels"),
        ("BASE=/src\nSCRATCH=$BASE/x", "exported", {"BASE": "/src"}),
        ("ALLOWED_HOSTS='*'", "exported", {"ALLOWED_HOSTS": "*"}),
        ("SUITE=", "suite", ""),
        ("BOOTSTRAP=' '", "bootstrap", ""),
        ("", "suite", None),
        ("CLAUDE_BIN=~/x\nLANG=C", "exported", {"CLAUDE_BIN": "/home/me/x", "LANG": "C"}),
    ],
)
def test_a_line_sets_its_field(line, field, value):
    assert getattr(read(line), field) == value


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("MAX_TURNS=0", "MAX_TURNS must be a whole number, 1 or more, not '0'"),
        ("LANES=1.5", "whole number"),
        ("BUDGET_USD=2,50", "number of dollars"),
        ("BUDGET_USD=nan", "number of dollars"),
        ("BUDGET_USD=$25", "needs a shell"),
        ("WEEKLY_RESERVE_PCT=101", "from 0 to 100"),
        ("PERMISSIONS=all", "sandbox, allowlist, bypass"),
        ("BILLING=api", "set NIGHT_CAP_USD"),
        ("FRESH_AT=breakfast", "FRESH_AT is wrong"),
        ("WRITABLE=cache", "absolute path"),
        ("ALLOW_PORT=70000", "a port from 1 to 65535"),
        ("ALLOW_PORT=postgres", "a port from 1 to 65535"),
        ("ALLOW_HOST='*'", "would open too much"),
        ("ALLOW_HOST='*.com'", "would open too much"),
        ("ALLOW_HOST=10.0.0.0/8", "takes hosts"),
        ("ALLOW_HOST=a.org:0", "takes hosts"),
        ("ALLOW_HOST=5432", "use ALLOW_PORT"),
        ("COPY=../.env", "inside the repository"),
        ("COPY=.", "inside the repository"),
        ("COPY=.git/config", "inside the repository"),
        ("BASE='main..x'", "name of a branch"),
        ("NIGHT_CAP=5", "did you mean NIGHT_CAP_USD?"),
        ("MAX_TRUNS=5", "did you mean MAX_TURNS?"),
        ("lanes=2", "did you mean LANES?"),
        ("CLAUDE=$(which claude)", "never run"),
        ('CLAUDE="`which claude`"', "never run"),
        ("SUITE=a && b", "never run"),
        ("CLAUDE=$NOWHERE/claude", "$NOWHERE, which is not set"),
        ("SUITE=pytest -k 'a or b'", "whole value in quotes"),
        ("SUITE=make test V=1", "whole value in quotes"),
        ("SUITE='open", "never closed"),
        ("SUITE=‘make’", "curly quotes"),
        ("source other.env", "expected KEY=value"),
    ],
)
def test_refusals_name_the_line(line, cause):
    with pytest.raises(OperatorError) as raised:
        read(line)
    assert (raised.value.file, raised.value.line) == ("away.env", 5)
    assert cause in raised.value.cause


def test_no_error_repeats_a_secret():
    for line in ("TOKEN='hunter2", "TOKEN hunter2", "TOKEN=hunter2&"):
        with pytest.raises(OperatorError) as raised:
            read(line)
        assert "hunter2" not in str(raised.value)


def test_the_file_outranks_the_environment_except_for_claude():
    environ = {"LANES": "3", "FAIL_MAX": "9", "CLAUDE": "stub", "IDLE_MIN": "", "OTHER": "x"}
    settings = read("LANES=2\nCLAUDE=real", **environ)
    assert settings == DEFAULTS._replace(lanes=2, fail_max=9, claude="stub")
    assert read("CLAUDE=real", CLAUDE="").claude == "real"
    with pytest.raises(OperatorError, match="the environment: LANES must be"):
        read(LANES="many")


def test_variables_that_happen_to_be_exported_change_nothing():
    assert read(BASE="dev", COPY="cp -r", ALLOW_PORT="80", ALLOW_HOST="*", SUITE="") == DEFAULTS


def test_an_empty_value_beats_the_environment_where_it_means_none():
    settings = read("SUITE=\nWRITABLE=\nLANES=", SUITE="make", WRITABLE="/a", LANES="2")
    assert (settings.suite, settings.writable, settings.lanes) == ("", (), 2)


def test_a_missing_required_key_is_named():
    with pytest.raises(OperatorError, match="STOP_AT is missing"):
        make_settings(PLACES, {}, 0, UTC)


def test_a_hard_stop_in_the_spring_gap_is_a_time():
    values = {**PLACES, "STOP_AT": "2027-03-14 02:30"}
    settings = make_settings(values, {}, 0, ZoneInfo("America/New_York"))
    assert settings.stop_at == 1805009400  # 03:30, summer time.


def test_git_bash_paths_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    settings = read("CLAUDE='/c/x/claude'\nSCRATCH=D:\\away\\run\nWRITABLE='C:/a;d:\\b'")
    assert (settings.claude, settings.scratch) == ("C:/x/claude", "D:/away/run")
    assert settings.writable == ("C:/a", "d:/b")


def test_a_relative_stop_does_not_drift(tmp_path):
    path = tmp_path / "away.env"
    path.write_text(BASE + "STOP_AT=8h\n")
    os.utime(path, (1_000_000, 1_000_000))
    assert load_night(str(path)).settings.stop_at == 1_000_000 + 8 * 3600


@given(st.text(st.sampled_from("'\"\\$`#;\n ~é") | st.characters(codec="utf-8", min_codepoint=32)))
def test_what_is_rendered_reads_back(text):
    assert read(render_settings({"NOTE": f"x{text}"})).exported == {"NOTE": f"x{text}"}


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="needs bash")
def test_bash_reads_what_is_rendered():
    value = 'it\'s "$HOME" `x` \\ # 日本語\n%s'
    script = render_settings({"SUITE": value, "LANES": 2}) + 'printf %s "$LANES$SUITE"'
    assert subprocess.check_output(["bash", "-c", script]).decode() == f"2{value}"


@given(st.lists(st.sampled_from([*"'\"\\$`#;\n\r\t {}~=", "A=", "LANES=", "STOP_AT=", "7", "h"])))
def test_any_text_is_read_or_refused_with_a_line(pieces):
    try:
        assert read("".join(pieces)).worktree == "/src/tree"
    except OperatorError as refusal:
        assert refusal.line >= 5
