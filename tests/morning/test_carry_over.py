"""`--carry-over` loses no row, check or kept work."""

from support.repos import DATE

CARRY = ("arm", "--no-register", "--carry-over", "--stop-at", "2h", "--date", DATE)


def test_a_row_that_came_after_a_dropped_one_is_carried_and_stays_parked(night):
    night.away("drop", "Q-03")
    night.away("merge", "--no-verify")
    assert "Q-06 is parked, since it came after Q-03, which you dropped" in night.away(*CARRY)
    night.away("disarm")
    night.away(*CARRY)
    for name in (f"{DATE}-2", f"{DATE}-3"):
        row = night.rows(name)["Q-06"]
        assert (row["status"], row["after"]) == ("blocked", ["Q-05"])


def test_rows_of_the_same_text_keep_their_own_checks(night):
    night.away("edit", "Q-06", "--task", "write e.txt five", "--after", "")
    night.away("merge")
    night.write_queue(("write e.txt five", "test -f f.txt", ""), ("write e.txt five", "true", ""))
    night.away(*CARRY, "--queue", night.queue)
    checks = [row["check"] for row in night.rows(f"{DATE}-2").values()]
    assert checks == ["test -f f.txt", "true", "test -f misspelt.txt"]


def test_a_row_that_is_queued_again_gets_its_check_and_kept_work(night):
    night.away("merge")
    night.write_queue(("write e.txt five", "", ""))
    night.away(*CARRY, "--queue", night.queue)
    again, waiting = night.rows(f"{DATE}-2").values()
    assert again["check"] == "test -f misspelt.txt"
    assert f"work kept in refs/away/{DATE}/Q-05" in again["evidence"]
    assert waiting["after"] == [again["id"]]
