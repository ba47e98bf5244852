"""The fake Notifier port."""

from awaysim.fakes.machine import Life


class MemoryNotifier:
    def __init__(self, life: Life) -> None:
        self._life = life

    def send(self, title: str, body: str, key: str = "") -> None:
        self._life.operate()
        machine = self._life.machine
        if not key or key not in machine.notice_keys:
            machine.notice_keys.add(key)
            machine.notices.append((machine.agenda.now + machine.agenda.skew, title, body))
