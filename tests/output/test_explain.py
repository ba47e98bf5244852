import io
import json

import pytest

from awayrun.commands.main import main
from support.codex import RECORDINGS
from support.output import LIMIT, LIMIT_RESET


@pytest.fixture
def explain(monkeypatch, capsys):
    def run(stdout, *options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdout.encode())))
        return main(["explain", *options]), *capsys.readouterr()

    return run


def test_json_gives_kind_scope_reset_and_reason(explain):
    code, out, _ = explain(LIMIT, "--json", "--exit-code", "1", "--at", "2027-01-02T11:00:00Z")
    expected = {"kind": "limit", "scope": "all", "resets_at": LIMIT_RESET, "reason": LIMIT}
    assert (code, json.loads(out)) == (0, expected)


def test_plain_form_and_bare_time_use_the_local_zone(explain, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert explain(LIMIT, "--at", "2027-01-02T20:30")[1].splitlines() == [
        "kind:   limit",
        "scope:  all",
        "resets: Sat 2027-01-02 23:00 JST (in 2 h 30 min)",
        f"reason: {LIMIT}",
    ]


def test_a_signal_is_explained_by_the_stderr_file(explain, tmp_path):
    (tmp_path / "err").write_text("out of memory\n")
    out = explain("", "--stderr", str(tmp_path / "err"), "--exit-code", "-9")[1]
    assert out == "kind:   killed\nreason: out of memory\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--at", "noon"], "--at 'noon' is no ISO time"),
        (["--at", "9999-12-31T23:59-12:00"], "is no ISO time"),
        (["--stderr", "gone"], "gone: cannot read"),
    ],
)
def test_bad_option_is_named(explain, options, cause):
    code, out, err = explain(LIMIT, *options)
    assert (code, out) == (1, "")
    assert cause in err


@pytest.mark.parametrize("name", ["limit-plus-5h-stream", "limit-plus-5h-text"])
def test_codex_is_judged_by_its_own_reader(explain, home, name):
    run = RECORDINGS[name]
    (home / "err").write_text(run["stderr"], "utf-8")
    options = ("--engine", "codex", "--json", "--stderr", "err", "--at", "2027-01-02T18:22")
    assert json.loads(explain(run["stdout"], *options)[1]).items() >= run["expect"].items()
