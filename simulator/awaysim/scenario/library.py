"""Finding scenario files, and the golden timelines beside them."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from awayrun.errors import OperatorError
from awayrun.text.characters import decode
from awaysim.scenario.mistakes import suggestion

SUFFIXES = (".yaml", ".yml")
GOLDEN_SUFFIX = ".timeline"
_STAMPED = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) \| (.*)")
# These change with everything that came before, and would bury a real difference.
_PID = re.compile(r" \(pid \d+\)")
_COMMIT = re.compile(r"\b(?<!=)(?:[0-9a-f]{40}|[0-9a-f]{7,12})\b")


def packaged_folder() -> Path:
    """Return the scenarios' folder, which is inside a wheel's package or at a checkout's top."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "scenarios"
    return inside if inside.is_dir() else package.parents[1] / "scenarios"


def find(words: Sequence[str]) -> dict[Path, str]:
    """Return the files that these paths or names stand for, each with the name to show."""
    found: dict[Path, str] = {}
    for word in words or [""]:
        path = Path(word)
        if word and path.is_dir():
            files = {file: str(file) for file in _files_in(path)}
            if not files:
                raise OperatorError("holds no .yaml file; name a scenario or its folder", word)
        else:
            files = {path: word} if word and path.exists() else _packaged(word)
        found |= files
    return found


def _files_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _packaged(word: str) -> dict[Path, str]:
    """Return the packaged scenarios that match a scenario's name or a folder's name."""
    folder = packaged_folder()
    names = {
        path: path.relative_to(folder).with_suffix("").as_posix() for path in _files_in(folder)
    }
    wanted = f"/{word.removesuffix('.yaml').strip('/')}/"
    files = {path: name for path, name in names.items() if not word or wanted in f"/{name}/"}
    if not files:
        known = sorted({part for name in names.values() for part in name.split("/")})
        close = difflib.get_close_matches(word, known, 1)
        advice = suggestion(word, close) if close else "`awaysim run --list` shows their names"
        raise OperatorError(f"is no file, folder or packaged scenario; {advice}", word)
    return files


def trimmed(timeline: Sequence[str]) -> list[str]:
    """Return the timeline without process or commit ids, and with each date on its own line."""
    lines, today = [], ""
    for line in timeline:
        if stamped := _STAMPED.fullmatch(line):
            date, time, message = stamped.groups()
            lines += [date] if date != today else []
            today, line = date, f"{time} {message}"
        lines.append(_COMMIT.sub("<commit>", _PID.sub("", line)).rstrip())
    return lines


def golden_difference(scenario: Path, lines: Sequence[str]) -> list[str]:
    """Return the difference from the golden timeline, which is empty if there is no such file."""
    path = scenario.with_suffix(GOLDEN_SUFFIX)
    if not path.exists():
        return []
    golden = decode(path.read_bytes(), str(path)).splitlines()
    return list(difflib.unified_diff(golden, lines, path.name, "this run", n=2, lineterm=""))


def write_golden(scenario: Path, lines: Sequence[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    scenario.with_suffix(GOLDEN_SUFFIX).write_bytes(text.encode())
