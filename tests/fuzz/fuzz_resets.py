"""Fuzz the reset parser: python tests/fuzz/fuzz_resets.py -max_total_time=600 (needs atheris)."""

import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import atheris

with atheris.instrument_imports(include=["awayrun"]):
    from awayrun.engines.claude.resets import read_reset

ZONES = [ZoneInfo(name) for name in ("UTC", "America/New_York", "Australia/Lord_Howe")]
# Coverage cannot see into a regular expression, so high bytes stand for whole words.
WORDS = [
    "resets ",
    "try again ",
    "session limit ",
    "at ",
    "in ",
    "on ",
    "tomorrow ",
    "today ",
    "noon",
    "midnight",
    "am",
    "pm",
    "12",
    "2:30",
    "23:59:59",
    "Feb 29",
    "Dec ",
    "31st ",
    "Jan 1, ",
    "9999",
    "0001",
    "2027",
    "-12-31T",
    "1/2",
    "Monday ",
    "Sun ",
    " (",
    ")",
    "UTC",
    "GMT+",
    "-19",
    "Z",
    " PST",
    " ET",
    "Asia/Tokyo",
    "America/Indiana",
    "Etc/GMT+5",
    "/",
    "999999",
    " weeks",
    "2h ",
    "30m",
    "an hour",
    "1798898400",
    " · ",
    ", ",
    ". ",
]


def check(data):
    if len(data) < 5:
        return
    now = int.from_bytes(data[:4])
    zone = ZONES[data[4] % len(ZONES)]
    message = "".join(chr(byte) if byte < 128 else WORDS[byte % len(WORDS)] for byte in data[5:])
    reset = read_reset(message, now, zone, days_start_utc=data[4] > 127)
    if reset is not None:
        assert reset > 0
        datetime.fromtimestamp(reset, zone)  # Whatever is read can be shown.


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
