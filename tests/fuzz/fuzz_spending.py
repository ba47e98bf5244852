"""Fuzzes the record of spending: `python tests/fuzz/fuzz_spending.py -max_total_time=600`.

Whatever the file holds, no cost is negative or endless, and a night can write it again.
"""

import json
import os
import sys
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import atheris
from damage import piece

with atheris.instrument_imports(include=["awayrun"]):
    from awayrun.account.spending import Charge, SpendingRecord

NOW = 1798887600
NIGHTS = {
    "alive": {"lock": "held", "costs": [[NOW - 60, 1.5, ""], [NOW + 600, 25, "iter-002.json"]]},
    "dead": {"lock": "free", "costs": [[NOW + 600, 25, "iter-001.json"]]},
    "over": {"lock": "", "costs": [[NOW - 3600, 4]]},
}
SOUND = json.dumps({"version": 1, "nights": NIGHTS}).encode()


def looked_up(path):
    """Raise as the real ports do for what cannot be a path."""
    with suppress(OSError):
        os.lstat(path)
    return path


def record_on(disk):
    files = SimpleNamespace(read=disk.get, write=disk.__setitem__)
    locks = SimpleNamespace(exclusive=nullcontext, is_held=lambda path: looked_up(path) == "held")
    record = SpendingRecord("record", files, locks, SimpleNamespace(now=lambda: NOW))
    record.unwatched = lambda charge: looked_up(charge.output) and charge[:2]
    return record


def check(data):
    disk = {"record": piece(atheris.FuzzedDataProvider(data), [SOUND])}
    record = record_on(disk)
    assert all(0 <= number < 1e11 for cost in record.others("ours").costs for number in cost)
    record.publish("ours", "held", [Charge(NOW, 2.5)])
    assert record.is_intact("ours")
    assert (NOW, 2.5) in record_on(disk).others("another").costs


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
