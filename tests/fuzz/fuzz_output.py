"""Fuzz the output reader: python tests/fuzz/fuzz_output.py -max_total_time=600 (needs atheris)."""

import json
import sys
from pathlib import Path

import atheris
from damage import piece

with atheris.instrument_imports(include=["awayrun"]):
    from reading import outcome_of

    from awayrun.engines import framing
    from awayrun.engines.claude.reader import OutputReader

NOW = 1798887600
MAX_EVENT_CHARS = framing.MAX_EVENT_CHARS
EXIT_CODES = (0, 1, 75, 143, -9, None)
RECORDINGS = Path(__file__).parents[2] / "fixtures" / "claude-cli"
OUTPUTS = [json.loads(path.read_bytes())["stdout"] for path in sorted(RECORDINGS.glob("*.json"))]
LINES = [line.encode() for output in OUTPUTS for line in output.splitlines(keepends=True)]


def read(stdout, stderr, exit_code, step):
    return outcome_of(OutputReader(), stdout, stderr, exit_code, step, NOW)


def check(data):
    choices = atheris.FuzzedDataProvider(data)
    exit_code = choices.PickValueInList(list(EXIT_CODES))
    step = choices.ConsumeIntInRange(16, 400)
    stderr = piece(choices, LINES) if choices.ConsumeBool() else b""
    stdout = b"".join(piece(choices, LINES) for _ in range(choices.ConsumeIntInRange(0, 8)))
    framing.MAX_EVENT_CHARS = MAX_EVENT_CHARS
    whole = read(stdout, stderr, exit_code, len(stdout) + 1)
    assert read(stdout, stderr, exit_code, step).kind == whole.kind
    framing.MAX_EVENT_CHARS = 32  # So that small inputs are abridged too.
    read(stdout, stderr, exit_code, step)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
