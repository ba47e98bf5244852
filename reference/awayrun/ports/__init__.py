"""Everything that the watchdog and the guard may ask of the world.

`awayrun.system` implements these for real, `awaysim.fakes` in memory, and one contract suite
tests both.
"""
