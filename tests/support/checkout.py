"""What the checkout holds for tests to read."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
NIGHTS = ROOT / "fixtures/nights"
RECORDINGS = ROOT / "fixtures/claude-cli"


def cli_recording(name):
    return json.loads((RECORDINGS / f"{name}.json").read_bytes())


def manual_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")
