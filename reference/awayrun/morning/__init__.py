"""What the operator does with a night in the morning: mend its rows, merge it and clean it up."""

from awayrun.morning.night import NightOnDisk, base_for_next_night

__all__ = ["NightOnDisk", "base_for_next_night"]
