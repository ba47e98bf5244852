"""One screenful about a night, however many rows it has."""

from collections.abc import Sequence
from heapq import nlargest

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from awayrun.report import status
from awayrun.report.entries import FINISHED, Entry, Standing
from awayrun.report.lookout import Glance
from awayrun.report.wording import dollars, plain

MAX_ID_CELLS = 14
MAX_LINE_CHARS = 400
STYLES: dict[Standing, str] = {
    "verified": "green",
    "unverified": "magenta",
    "checkpoint": "magenta",
    "in progress": "blue",
    "blocked": "yellow",
    "unfinished": "blue",
}
STATE_STYLES = {"waiting": "magenta", "dead": "red", "armed": "yellow", "disarmed": "yellow"}
KEYS = {
    None: "Ctrl-C: finish what is running, then stop",
    "STOP": "Ctrl-C again: stop now and keep the work",
    "STOP_NOW": "",
}


class Screen:
    def __init__(self, width: int, height: int, ascii_only: bool) -> None:
        self._width, self._height, self._ascii = width, height, ascii_only

    def lines(self, seen: Glance, is_own: bool) -> list[Text]:
        head = self._head(seen)
        keys = KEYS[seen.stop] if is_own else "Ctrl-C: stop watching; the night goes on"
        rows = self._rows(seen, self._height - len(head) - 2)
        return [*head, *rows, Text(), self._line(keys, "dim")][: self._height]

    def _head(self, seen: Glance) -> list[Text]:
        story = seen.story
        title = f"{story.repo.rpartition('/')[2]}, night {story.night.name}"
        lines = [self._ends(Text(plain(title), "bold"), f"hard stop {status.hard_stop(seen)}")]
        lines += Text(), self._line(status.doing(seen), STATE_STYLES.get(seen.state, ""))
        stopping = status.STOP_WORDS[seen.stop] if seen.stop and story.is_alive else ""
        notices = (stopping, status.remedy(seen), story.queue_problem)
        # These hold commands and causes, so they are wrapped rather than cut.
        pieces = (piece for notice in notices for piece in chop_cells(plain(notice), self._width))
        lines += [Text(piece, "yellow") for piece in pieces if piece]
        lines += self._bar(seen), self._line(story.tally)
        return [
            *lines,
            self._ends(Text(status.spend(seen), "dim"), status.utilization(seen)),
            Text(),
        ]

    def _bar(self, seen: Glance) -> Text:
        story, bar, count = seen.story, Text(), 0
        full, empty = "#-" if self._ascii else "━─"
        for standing, group in story.groups.items():
            count += len(group)
            cells = round(count / len(story.entries) * self._width) - len(bar)
            is_settled = standing in (*FINISHED, "blocked", "done otherwise")
            bar.append((full if is_settled else empty) * cells, STYLES.get(standing, "dim"))
        return bar

    def _rows(self, seen: Glance, room: int) -> list[Text]:
        entries = seen.story.entries
        if sum(map(_height, entries[:room])) > room or len(entries) > room:
            entries = _most_telling(seen, room - 1)
        ids = min(MAX_ID_CELLS, max((cell_len(entry.row.id) for entry in entries), default=0))
        standings = max((len(entry.standing) for entry in entries), default=0)
        lines = []
        for entry in entries:
            line = Text.assemble(
                (set_cell_size(plain(entry.row.id), ids), "bold"),
                (f"  {entry.standing:{standings}}  ", STYLES.get(entry.standing, "dim")),
                plain(entry.goal, MAX_LINE_CHARS),
            )
            cost = dollars(entry.cost_usd) if entry.cost_usd else ""
            lines.append(self._ends(line, f"~{cost}" if entry.is_estimated else cost))
            if _height(entry) > 1:
                words = plain(_detail(seen, entry), MAX_LINE_CHARS)
                lines.append(
                    self._fit(Text(" " * (ids + standings + 4) + words, "dim"), self._width)
                )
        if hidden := len(seen.story.entries) - len(entries):
            lines.append(self._line(f"and {hidden} more", "dim"))
        return lines

    def _line(self, words: str, style: str = "") -> Text:
        return self._fit(Text(plain(words, MAX_LINE_CHARS), style), self._width)

    def _ends(self, left: Text, right: str) -> Text:
        """`right` gives way on a narrow screen."""
        right = plain(right)
        if not right or cell_len(right) > self._width // 2:
            return self._fit(left, self._width)
        left = self._fit(left, self._width - cell_len(right) - 2)
        gap = self._width - left.cell_len - cell_len(right)
        return Text.assemble(left, " " * gap, (right, "dim"))

    def _fit(self, line: Text, width: int) -> Text:
        if line.cell_len > width:
            line.truncate(width - 1, overflow="crop")
            line.append("~" if self._ascii else "…")
        return line


def _height(entry: Entry) -> int:
    return 2 if entry.standing in ("in progress", "blocked") else 1


def _detail(seen: Glance, entry: Entry) -> str:
    if entry.standing == "in progress" and not seen.story.is_alive:
        return "no watchdog is following it"
    for launch in seen.story.ledger.running.values():
        if launch.row == entry.row.id or launch.tag == entry.row.claimed_by:
            return status.progress_of(seen, launch)
    return entry.why


def _most_telling(seen: Glance, room: int) -> list[Entry]:
    """What runs, then a share each for what is blocked, just ended and next."""
    story = seen.story
    groups, aside = story.groups, ("in progress", "blocked")
    past = (entry for entry in story.entries if entry.record and entry.standing not in aside)
    latest = nlargest(room, past, key=lambda entry: entry.record.settled_at if entry.record else 0)
    ahead = [each for each in groups.get("untouched", ())[:room] if not each.record]
    pools: list[Sequence[Entry]] = [groups.get("blocked", ()), latest, ahead]
    running = groups.get("in progress", [])[: max(0, room // 2)]
    room -= 2 * len(running)
    taken: list[list[Entry]] = [[], [], []]
    for turn in range(room):
        for pool, chosen, pace in zip(pools, taken, (2, 1, 1), strict=True):
            # A blocked row takes two lines, so it gets every other turn.
            if turn % pace == 0 and len(chosen) < len(pool) and room >= pace:
                chosen.append(pool[len(chosen)])
                room -= pace
    return [*taken[0], *reversed(taken[1]), *running, *taken[2]]
