import pytest

from support.repos import DATE, commit, git

pytestmark = pytest.mark.usefixtures("sandbox")


def test_a_check_that_needs_a_cache_outside_its_lane_is_refused_with_the_fix(operator):
    (operator.home / ".cache/tool").mkdir(parents=True)
    commit(operator.repo, {"check.sh": 'touch "$HOME/.cache/tool/lock" && test -f a.txt\n'})
    operator.write_queue(("write a.txt", "sh check.sh", ""))
    cache = operator.home / ".cache/tool"
    assert f"--writable {cache}" in operator.away("run", *operator.options(), status=1)
    assert operator.launches() == []
    assert git(operator.repo, "branch", "--list", "away/*") == ""
    operator.away("run", *operator.options("--writable", cache))
    assert "a.txt" in operator.files_on(f"away/{DATE}")


def test_what_a_rehearsal_leaves_in_the_lane_is_no_rows_work(operator):
    operator.work(("write a.txt", "touch litter && test -f a.txt", ""))
    assert "a.txt" in operator.files_on(f"away/{DATE}")
    assert "litter" not in operator.files_on(f"away/{DATE}")
