"""`awaysim-claude`: the fake claude as a real process."""
