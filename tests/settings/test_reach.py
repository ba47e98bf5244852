import pytest

from awayrun.config.reach import Reach

REACH = Reach([5432], ["a.test", "*.b.test", "C.test:8443", "localhost:4873"])


@pytest.mark.parametrize(
    "connection",
    ["localhost 5432", "::1 4873", "a.test 443", "A.test. 22", "x.y.b.test 80", "c.test 8443"],
)
def test_what_is_named_is_allowed(connection):
    host, port = connection.split()
    assert REACH.allows(host, int(port))


@pytest.mark.parametrize(
    "connection",
    ["localhost 80", "x.a.test 443", "b.test 443", "xb.test 443", "c.test 443", "x/.b.test 80"],
)
def test_nothing_else_is_allowed(connection):
    host, port = connection.split()
    assert not REACH.allows(host, int(port))
