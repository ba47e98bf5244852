"""The files that awayrun keeps, read and written through ports."""
