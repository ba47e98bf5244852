"""Fuzzes the readers of queues and plans: `python tests/fuzz/fuzz_queue.py -max_total_time=600`.

Any file is either refused with an OperatorError, or can be edited without changing what its other
cells mean. Needs atheris and markdown-it-py.
"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["awayrun"]):
    from awayrun.errors import OperatorError
    from awayrun.queue.plans import from_json, from_markdown  # noqa: F401
    from awayrun.text.characters import codec_of
    from support.queues import PLAIN, PLANS, assert_edits_hold, assert_plan_holds, parse

SEEDS = (
    PLAIN.encode(),
    "id | item\nQ-1 | ポートの表示を直す\n".encode("cp932"),
    "id | item\r\nQ-1 | a\r\n".encode("utf-16"),
    b"gates: none\n- [ ] a; check: `b | c`\n  d\n- [x] Q-07: e\n```\n| f |\n```\n<!-- g -->\n",
    b"item | id | check | after | scope\n-|-\na \\| &#10; | 1 | `` ` `` 2 passed\nb | 2 | | 1 | *",
    b"|id|item|lease_until|\n|A|a, default: b|2027-01-02 03:04|\n\n|id|item|lease_until|\n|B|b|\n",
    *(path.read_bytes() for path in PLANS),
)
TEXT_BYTES = 12


def try_one(data):
    try:
        queue = parse(data)
    except OperatorError:
        return
    assert queue.to_bytes() == data
    # A few random bytes give no steady guess between the legacy encodings.
    if codec_of(data).startswith("utf"):
        queue = assert_plan_holds(data)
        assert_edits_hold(queue, data[-TEXT_BYTES:].decode(errors="replace").replace("\0", ""))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, "-max_len=1500", corpus], try_one)
        atheris.Fuzz()
