"""Recordings of the real CLI, and a larger corpus if one lies beside the repository."""

import json

import pytest

from support.checkout import RECORDINGS, ROOT
from support.output import at, judge

CORPUS = ROOT.parent / "shared" / "claude-cli"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the larger corpus is not here")

# "weekly limit · resets 10am", read at 11:04, is labelled as today's. The same wording read 14
# minutes after its time (limit-reset-23h50-text) is labelled as tomorrow's, and the text cannot
# tell them apart. The reader takes both as tomorrow's.
DISPUTED = {"limit-reset-past-text": ("limit", "all", at("2027-01-03T10:00Z"))}
LOOKALIKE_KINDS = {"success": "ok", "timeout": "killed"}


def misread(folder, chunk=None):
    paths = sorted(folder.glob("*.json"))
    assert paths
    wrong = {}
    for path in paths:
        run = json.loads(path.read_bytes())
        if not run["expect"] or "-p" not in run["argv"]:
            continue
        labels = tuple(run["expect"][key] for key in ("kind", "scope", "resets_at"))
        zone = run["tz"] if "/" in (run["tz"] or "") else "UTC"
        got = judge(run["stdout"], run["exit_code"], run["stderr"], run["recorded_at"], zone, chunk)
        if got != DISPUTED.get(path.stem, labels):
            wrong[path.stem] = (got, labels)
    return wrong


def rows(name):
    return [json.loads(line) for line in (CORPUS / name).read_bytes().splitlines()]


@pytest.mark.parametrize("chunk", [None, 7])
def test_own_recordings(chunk):
    assert misread(RECORDINGS, chunk) == {}


@needs_corpus
@pytest.mark.parametrize("chunk", [None, 101])
def test_corpus_recordings(chunk):
    assert misread(CORPUS / "recordings", chunk) == {}


@needs_corpus
def test_corpus_messages():
    wrong = {}
    for row in rows("messages.jsonl"):
        now = at(row["now"] or "2026-01-01T00:00Z")
        got = judge(row["text"] + "\n", 1, now=now, zone=row["local_tz"] or "UTC")
        labels = (row["kind"], row["scope"], row["resets_at"] and at(row["resets_at"]))
        is_right = got[0] != "limit" if row["kind"] == "other" else got == labels
        if not is_right and not row["ambiguous"]:
            wrong[row["text"]] = (got, labels)
    assert wrong == {}


@needs_corpus
def test_corpus_lookalikes():
    cases = rows("lookalikes.jsonl")
    got = {row["id"]: judge(row["stdout"], row["exit_code"], row["stderr"])[0] for row in cases}
    assert got == {row["id"]: LOOKALIKE_KINDS.get(row["expect"], row["expect"]) for row in cases}
