"""Which failures of a row's old tests show that a later row has undone it."""

import pytest

from awayrun.night.events import Checked
from awayrun.night.proofs import may_fail_the_proof

PATCH = "+++ b/test_a.py\n+def test_new():\n"
OWN, OTHER = "test_a.py::test_new", "test_a.py::test_rate"


def failed(*names, counts=None):
    run = Checked("Q-01", "before", "pytest", "", False, "exit 1", "", "", 1, 0)
    return run._replace(failing=names, counts=counts)


@pytest.mark.parametrize(
    ("before", "later", "is_undone"),
    [
        (failed(OWN), failed(OTHER, OWN), True),
        (failed(OWN), failed(OTHER), False),
        (failed(OWN), failed(), True),
        (failed(OWN), failed("test_a.py"), True),
        (failed(OWN), failed(*map(str, range(20))), True),
        (failed("test_a.py"), failed(f"{OWN}[3]"), True),
        (failed("test_a.py"), failed(OTHER), False),
        (failed(), failed(OWN), True),
        (failed(), failed(OTHER), False),
        (failed(OWN, counts=(8, 1, 0)), failed(counts=(9, 0, 0)), False),
        (failed(counts=(8, 0, 0)), failed(counts=(9, 0, 0)), True),
    ],
)
def test_only_the_tests_that_proved_a_row_can_undo_it(before, later, is_undone):
    assert may_fail_the_proof(later, before, PATCH, ["test_a.py"]) == is_undone
