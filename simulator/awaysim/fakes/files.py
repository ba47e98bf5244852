"""The fake Files port, and the faults that it can suffer.

| Fault                 | Strikes                      | Leaves                                |
|-----------------------|------------------------------|---------------------------------------|
| `crash_before_rename` | the watchdog's next `write`  | the old file, and the watchdog dead   |
| `tear_append`         | the watchdog's next `append` | half the data, and the watchdog dead  |
| `refuse_replace`      | every `write`                | the old file; raises PermissionError  |
| a full disk           | every change but `remove`    | the old file; raises OSError (ENOSPC) |

Data that was written is never lost or altered afterwards.
"""

import errno
from typing import NoReturn

from awaysim.fakes.machine import Killed, Life


class MemoryFiles:
    def __init__(self, life: Life) -> None:
        self._life = life
        self._disk = life.machine.disk

    def read(self, path: str, offset: int = 0, limit: int = -1) -> bytes | None:
        content = self._disk.files.get(path)
        if content is None:
            if path in self._disk.folders:
                raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
            return None
        if not offset and not 0 <= limit < len(content):
            return bytes(content)
        start = offset if offset >= 0 else max(len(content) + offset, 0)
        return bytes(content[start:] if limit < 0 else content[start : start + limit])

    def write(self, path: str, data: bytes) -> None:
        self._operate(path)
        if self._disk.faults:
            if self._fault("refuse_replace", path):
                raise PermissionError(errno.EACCES, "Permission denied", path)
            if self._life.is_watchdog and (fault := self._fault("crash_before_rename", path)):
                self._die_of(fault)
        self._disk.write(path, data, self._life)

    def append(self, path: str, data: bytes) -> None:
        self._operate(path)
        may_tear = self._disk.faults and self._life.is_watchdog
        if may_tear and (fault := self._fault("tear_append", path)):
            self._disk.append(path, data[: len(data) // 2])
            self._die_of(fault)
        self._disk.append(path, data)

    def modified_at(self, path: str) -> float | None:
        disk = self._disk
        return disk.stamps[path][1] if path in disk.files or path in disk.folders else None

    def names(self, folder: str) -> list[str]:
        return sorted(self._disk.folders.get(folder, ()))

    def make_folder(self, path: str) -> bool:
        self._operate(path)
        return self._disk.make_folder(path)

    def remove(self, path: str) -> None:
        self._life.operate()
        self._disk.remove(path)

    def free_bytes(self, path: str) -> int:
        return self._disk.free_bytes

    def _operate(self, path: str) -> None:
        self._life.operate()
        if not self._disk.free_bytes:
            raise OSError(errno.ENOSPC, "No space left on device", path)

    def _fault(self, kind: str, path: str) -> tuple[str, str] | None:
        faults = self._disk.faults
        return next(
            (fault for fault in faults if fault[0] == kind and path.endswith(fault[1])), None
        )

    def _die_of(self, fault: tuple[str, str]) -> NoReturn:
        self._disk.faults.remove(fault)
        self._life.end()
        raise Killed
