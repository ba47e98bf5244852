"""The recordings of the real Codex CLI."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "fixtures/codex-cli"
RECORDINGS = {path.stem: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}
