"""Two real watchdogs, on real git, race for one cap."""

import json
import shlex

import pytest

from awayrun.account.spending import spending_file
from awayrun.layout import STATE_FILE

CAP_USD, ROW_USD = 6, 1
SCENARIO = f"why: a test\nclaude: {{work: {{costs: {ROW_USD}, turns: 100, times: 99}}}}\n"


def test_two_watchdogs_stay_within_one_cap(arm, tmp_path):
    (scenario := tmp_path / "scenario.yaml").write_text(SCENARIO)
    settings = {"WINDOW_CAP_USD": CAP_USD, "STOP_AT": "2h", "LANES": 2, "PERMISSIONS": "allowlist"}
    nights = [arm(rows=8, **settings) for _ in range(2)]
    stub = f'AWAYSIM_SCENARIO={shlex.quote(str(scenario))} exec awaysim-claude "$@"'
    home = str(nights[0].home)
    for night in nights:
        night.program("claude", stub)
        night.env |= {"HOME": home, "USERPROFILE": home}
    for night, process in [(night, night.start()) for night in nights]:
        night.finish(process)
    costs = [sum(each["cost_usd"] for each in night.events("ended")) for night in nights]
    assert CAP_USD - 1 < sum(costs) <= CAP_USD + 0.05
    assert all("window cap reached" in night.output() for night in nights)
    record = json.loads((nights[0].home / spending_file(STATE_FILE)).read_text())["nights"]
    listed = sum(usd for entry in record.values() for _, usd, _ in entry["costs"])
    assert listed == pytest.approx(sum(costs), abs=0.01)
