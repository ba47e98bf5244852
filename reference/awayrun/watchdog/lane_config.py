"""Keeps a lane free of configuration that a check planted for the next launch."""

from collections.abc import Callable
from typing import TypeVar

from awayrun.night.context import Night

# The CLI runs the hooks and servers that these name outside its sandbox.
CLAUDE_CONFIG = (".claude", ".mcp.json")

Filled = TypeVar("Filled")


def fill_for_claude(night: Night, lane: int, fill: Callable[[], Filled]) -> Filled:
    """`fill` puts a tree in the lane. Of claude's configuration, only what that tree holds stays.

    The agent cannot write these paths, but a test that it wrote can, and ignored files stay put.
    """
    filled, folder = fill(), night.workspace.lane_path(lane)
    paths = [f"{folder}/{name}" for name in CLAUDE_CONFIG]
    if night.permissions != "sandbox" or all(night.files.modified_at(p) is None for p in paths):
        return filled
    for path in paths:
        night.files.remove(path)
    return fill()
