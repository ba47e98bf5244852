"""What bootstrap left in a lane. Paths are from the top of the lane."""

import json
import os
from collections.abc import Iterator
from itertools import islice

from awayrun.git import disk
from awayrun.git.checkout import Checkout, is_cache, rule_for
from awayrun.git.command import decode, encode
from awayrun.git.copies import DEPENDENCY_FOLDERS
from awayrun.git.disk import files
from awayrun.git.lane_copies import LaneCopies

# A larger folder, such as node_modules, is bootstrap's as a whole: it is never looked through.
LISTED_ENTRIES_MAX = 200
# So is a folder of any size with one of these in it, since tools add files there as they run.
TOOLS_NAMES = DEPENDENCY_FOLDERS | {".git", "pyvenv.cfg"}
# Whether it is all still there is asked before each row, so only a sample is looked at.
SAMPLES_MAX = 50
SAMPLE_ENTRIES_MAX = 20


class Seal:
    def __init__(self, file: str, lane: str, copies: LaneCopies) -> None:
        self._file = file
        self._lane = lane
        self._copies = copies  # They count as made by set-up, and are put back if they go.
        saved = json.loads(files.read(file) or "{}")
        self.made: set[str] = {*saved.get("made", ()), *copies.paths}
        # Each of these holds something made.
        self.folders: set[str] = {*saved.get("folders", ()), *copies.folders}
        # By a checkout's prefix, where tracked files changed: its tree before and after.
        self.patches: dict[str, list[str]] = saved.get("patches", {})
        # Ignore rules that hide from the agent's git what the repository's own do not.
        self.excludes = encode(saved.get("excludes", "")) or b"".join(map(rule_for, copies.paths))
        self._samples: list[list[str]] = saved.get("samples", [])  # One for each thing made.

    def forget_untracked(self) -> None:
        self.made, self.folders = set(self._copies.paths), set(self._copies.folders)
        self._samples = []

    def add_untracked(self, checkout: Checkout) -> None:
        for extra in checkout.differences(with_ignored=True)[1]:
            top = checkout.prefix + extra
            entries = list(islice(disk.walk(self._lane, top), LISTED_ENTRIES_MAX + 1))
            self._samples.append(self._sample(top))
            if len(entries) > LISTED_ENTRIES_MAX or any(map(_belongs_to_a_tool, entries)):
                entries = [top]
            self.made.update(entry for entry in entries if not entry.endswith("/"))
            self.folders.update(parent for entry in entries for parent in disk.parents(entry))
        if not checkout.prefix:
            unignored = set(map(self.owner, checkout.differences(with_ignored=False)[1]))
            # Copies may hold secrets, so they stay hidden whatever becomes of .gitignore.
            hidden = unignored | set(map(self.owner, self._copies.paths))
            self.excludes = b"".join(map(rule_for, sorted(filter(None, hidden))))

    def is_damaged(self) -> bool:
        return any(
            2 * sum(not disk.mode_of(f"{self._lane}/{path}") for path in sample) > len(sample)
            for sample in self._samples
        )

    def save(self) -> None:
        self._samples = sorted(self._samples, key=len, reverse=True)[:SAMPLES_MAX]
        saved = {
            "made": sorted(self.made),
            "folders": sorted(self.folders),
            "patches": self.patches,
            "samples": self._samples,
            "excludes": decode(self.excludes),
        }
        files.write(self._file, json.dumps(saved).encode())

    def owner(self, path: str) -> str | None:
        """The file or whole folder of bootstrap's that `path` is, or is in."""
        return next((each for each in (*disk.parents(path), path) if each in self.made), None)

    def newer(self, path: str) -> Iterator[str]:
        """The outermost paths at or below an untracked one that bootstrap did not make."""
        if self.owner(path):
            return
        if path in self.folders and disk.is_folder(f"{self._lane}/{path}"):
            for name in os.listdir(f"{self._lane}/{path}"):
                yield from self.newer(f"{path}/{name}")
        else:
            yield path

    def _sample(self, top: str) -> list[str]:
        """Return some of the files at or below `top` that have no reason to go."""
        lasting = (
            entry
            for entry in disk.walk(self._lane, top)
            if not (entry.endswith("/") or is_cache(entry) or "/.cache/" in f"/{entry}")
            and entry not in self._copies.paths
        )
        held = list(islice(lasting, LISTED_ENTRIES_MAX))
        return held[:: len(held) // SAMPLE_ENTRIES_MAX + 1]


def _belongs_to_a_tool(entry: str) -> bool:
    return not TOOLS_NAMES.isdisjoint(entry.split("/"))
