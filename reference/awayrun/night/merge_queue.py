"""The line in which rows wait to land, so that their checks can run side by side.

Each row is checked on top of the commits that are ahead of it, as if they had landed. If one of
those leaves without landing, the places behind it are void, and their rows are checked again.
"""

from collections.abc import Callable

from awayrun.night.state import RowState
from awayrun.ports import Candidate


class Place:
    is_void = False

    def __init__(self, row: RowState, candidate: Candidate | None, ahead: "list[Place]") -> None:
        self.row = row
        self.candidate = candidate  # It is None if the row is not expected to land.
        self.ahead = ahead  # It is checked on top of these, oldest first.


class MergeQueue:
    def __init__(self, wake: Callable[[], None]) -> None:
        """`wake` lets the waiting tasks look at their places."""
        self._places: list[Place] = []
        self._wake = wake

    def expected(self) -> list[Place]:
        """Return the places whose commits are expected to land, in order."""
        return [place for place in self._places if place.candidate and not place.is_void]

    def join(self, place: Place) -> None:
        self._places.append(place)

    def is_next(self, place: Place) -> bool:
        """Return whether all that the place was checked on has landed."""
        return not any(other in self._places for other in place.ahead)

    def has_followers(self, place: Place) -> bool:
        return any(place in other.ahead for other in self._places)

    def is_void(self, lane: int) -> bool:
        return any(place.is_void and place.row.lane == lane for place in self._places)

    def step_aside(self, place: Place) -> None:
        """Stop expecting the place's commit to land, so that no row waits for it."""
        if place.candidate:
            place.candidate = None
            for other in self._places:
                other.is_void |= place in other.ahead
            self._wake()

    def leave(self, place: Place, has_landed: bool) -> None:
        if not has_landed:
            self.step_aside(place)
        self._places.remove(place)
        place.ahead = []
        if self._places:
            self._wake()
