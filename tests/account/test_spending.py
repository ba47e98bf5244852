import json

import pytest

from awayrun.account.spending import Charge, SpendingRecord
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks


@pytest.mark.parametrize("lock", ["a\0b", "\ud83d"])
def test_a_record_whose_lock_is_no_path_is_written_again(tmp_path, lock):
    path, clock = tmp_path / "spending.json", SystemClock()
    path.write_text(json.dumps({"nights": {"other": {"lock": lock, "costs": []}}}))
    record = SpendingRecord(str(path), SystemFiles(), SystemLocks(), clock)
    record.publish("ours", "", [Charge(clock.now(), 2)])
    assert list(json.loads(path.read_text())["nights"]) == ["ours"]
