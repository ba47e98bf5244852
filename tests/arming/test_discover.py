import json

from support.repos import files_in

FOUND = {
    "status": "done",
    "summary": "Two things.",
    "rows": [
        {"item": "Test the cart", "check": "pytest tests/test_cart.py", "tier": 1},
        {"item": "Rename the package", "check": "true", "tier": 2},
    ],
}


def test_discovery_queues_tier_1_once_and_proposes_the_rest(operator):
    (operator.home / "answer.json").write_text(json.dumps(FOUND))
    assert "pytest tests/test_cart.py" in operator.away("discover", ANTHROPIC_API_KEY="sk-ant-x")
    operator.away("discover")
    (row,) = json.loads(operator.away("queue", "queue.md", "--json"))
    assert (row["item"], row["check"]) == ("Test the cart", "pytest tests/test_cart.py")
    (proposal,) = files_in(operator.repo / "my-projects/proposals/open").values()
    assert "Rename the package" in proposal
    first, second = operator.launches()
    assert "ANTHROPIC_API_KEY" not in first["env"]
    assert "--max-budget-usd" in first["argv"]
    assert "- Test the cart" in second["prompt"]


def test_discovery_respects_the_breaker(operator):
    state = operator.home / ".claude/state/claude-quota-circuit.json"
    state.parent.mkdir(parents=True)
    state.write_text(json.dumps({"open_until": 9_999_999_999, "reason": "holiday"}))
    assert "holiday" in operator.away("discover", status=1)
    assert operator.launches() == []
