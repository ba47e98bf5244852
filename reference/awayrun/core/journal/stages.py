"""The life of a claimed row, as a table. Any other move is a bug."""

from typing import Literal

Stage = Literal["free", "ready", "working", "worked", "to_review", "reviewing", "seen", "landing"]

# By event: the stages that it may leave, and where each one leads.
MOVES: dict[str, dict[Stage, Stage]] = {
    "claimed": {"free": "ready"},
    "launched": {"ready": "working", "to_review": "reviewing"},
    "ended": {"working": "worked", "reviewing": "seen"},
    "paused": {"worked": "ready", "seen": "to_review"},
    "review_wanted": {"worked": "to_review"},
    "reviewed": {"seen": "worked", "to_review": "worked"},
    "sent_back": {"worked": "ready", "seen": "ready", "landing": "ready"},
    "landing": {"worked": "landing", "landing": "landing"},
    "settled": {
        "ready": "free",
        "worked": "free",
        "to_review": "free",
        "seen": "free",
        "landing": "free",
    },
}
AWAITING_LAUNCH: tuple[Stage, ...] = ("ready", "to_review")


def move(stage: Stage, event: str) -> Stage:
    if stage not in MOVES[event]:
        raise ValueError(f"a row that is {stage} cannot be {event}")
    return MOVES[event][stage]
