"""A full disk is the machine's trouble, never a row's."""

import errno

from awayrun.night.context import Night

LEAST_FREE_BYTES = 50 << 20


def disk_is_full(night: Night) -> bool:
    return night.files.free_bytes(night.settings.scratch) < LEAST_FREE_BYTES


def raise_if_disk_is_full(night: Night) -> None:
    if disk_is_full(night):
        raise OSError(errno.ENOSPC, "the disk is full", night.settings.scratch)
