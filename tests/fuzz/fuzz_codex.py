"""Fuzzes Codex's output and rollout: `python tests/fuzz/fuzz_codex.py -max_total_time=600`."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import atheris
from damage import piece

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["awayrun"]):
    from reading import outcome_of

    from awayrun.engines.codex.reader import OutputReader
    from awayrun.engines.codex.rollout import Rollout
    from support.codex import RECORDINGS

NOW = 1798914152
EXIT_CODES = [0, 1, 2, 143, -9, None]
STARTED = b'{"type":"thread.started","thread_id":"01a2d7a3-75a7-7ac3-aeba-c64f3ae174e8"}\n'
RUNS = RECORDINGS.values()
STDOUT, STDERR = (
    sorted({line for run in RUNS for line in run[name].encode().splitlines(keepends=True)})
    for name in ("stdout", "stderr")
)
ROLLOUT = [
    f"{json.dumps(line)}\n".encode()
    for run in RUNS
    for line in run.get("observed", {}).get("rollout_tail", ())
]


def read(stdout, stderr, rollout, exit_code, step):
    files = SimpleNamespace(
        matching=lambda folder, pattern: ["rollout.jsonl"],
        read=lambda path, offset, limit: rollout[offset : offset + limit],
    )
    reader = OutputReader(None, Rollout(files, ""))
    return outcome_of(reader, stdout, stderr, exit_code, step, NOW)


def check(data):
    choices = atheris.FuzzedDataProvider(data)
    exit_code, step = choices.PickValueInList(EXIT_CODES), choices.ConsumeIntInRange(16, 400)
    start = STARTED * choices.ConsumeBool()
    stdout, stderr, rollout = (
        b"".join(piece(choices, lines) for _ in range(choices.ConsumeIntInRange(0, 5)))
        for lines in (STDOUT, STDERR, ROLLOUT)
    )
    run = start + stdout, stderr, rollout, exit_code
    assert read(*run, step).kind == read(*run, len(run[0]) + 1).kind


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
