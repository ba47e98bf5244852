"""The fake Notifier port."""

from awaysim.fakes.machine import Life


class MemoryNotifier:
    def __init__(self, life: Life) -> None:
        self._life = life

    def send(self, title: str, body: str) -> None:
        self._life.operate()
        machine = self._life.machine
        machine.notices.append((machine.agenda.now + machine.agenda.skew, title, body))
