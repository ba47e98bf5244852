"""Each account has a breaker file of its own."""

from awayrun.account.circuit import circuit_file


def test_the_first_account_keeps_its_file_and_another_gets_one_beside_it():
    assert circuit_file("/state/circuit.json", "") == "/state/circuit.json"
    assert circuit_file("/state/circuit.json", "other") == "/state/circuit-other.json"
