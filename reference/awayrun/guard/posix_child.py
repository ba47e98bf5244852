"""The guarded program on Linux and macOS. It shares our process group, stdin and terminal."""

import errno
import os
import signal
import sys
import time
from _thread import start_new_thread

assert sys.platform != "win32"

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
FORWARDED_SIGNALS = (*ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
SENT_BY_KERNEL = 0x80  # Linux's SI_KERNEL.
# Asked to end, we stay this long after the child for a reader that has stopped reading.
LINGER_SECONDS = 10
SHELL = "/bin/sh"

is_terminal = os.isatty


class Child:
    def __init__(self, argv: list[str], capture: bool) -> None:
        """With `capture`, `outputs` holds both ends of what stands in for stdout and stderr."""
        self.outputs = {stream: _stand_in(stream) for stream in (1, 2) if capture}
        self._exit_code: int | None = None
        self._is_ending = False
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # Blocked from before the start, so that none can end us and leave the child behind.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED_SIGNALS)
        try:
            self._pid = self._spawn(argv, list(mask))
        except OSError:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            raise
        start_new_thread(self._forward_signals, ())
        self._sentinel = _start_sentinel(self._pid)

    def wait(self) -> int:
        """Negative for a signal."""
        self._exit_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        if self._sentinel:
            os.kill(self._sentinel, signal.SIGKILL)
            os.waitpid(self._sentinel, 0)
        if self._is_ending:
            start_new_thread(_leave_soon, (self._exit_code,))
        return self._exit_code

    def relay_leftovers(self, source: int, stream: int) -> None:
        """What the child left running may go on writing to its output after we are gone."""
        from select import select

        try:
            if select([source], [], [], 0)[0]:
                if not (chunk := os.read(source, 4096)):
                    return
                os.write(stream, chunk)
            _start_helper("exec cat", source, stream)
        except OSError:
            return  # A terminal with no writer reads as an error.

    def _spawn(self, argv: list[str], mask: list[int]) -> int:
        actions = [(os.POSIX_SPAWN_DUP2, ends[1], to) for to, ends in self.outputs.items()]
        try:
            return os.posix_spawnp(
                argv[0],
                argv,
                os.environ,
                file_actions=actions,
                setsigmask=mask,
                setsigdef=IGNORED_BY_PYTHON,
            )
        except OSError as error:
            if error.errno != errno.ENOEXEC or argv[0] == SHELL:
                raise
            # A script with no #! line, which a shell or cron would have run.
            return self._spawn([SHELL, "-c", '"$0" "$@"', *argv], mask)

    def _forward_signals(self) -> None:
        while True:
            number, child_has_it = _next_signal()
            self._is_ending |= number in ENDING_SIGNALS
            if self._exit_code is not None:
                if self._is_ending:
                    _leave_soon(self._exit_code)
            elif not child_has_it:
                try:
                    os.kill(self._pid, number)
                except OSError:
                    continue  # It has just ended.


def hand_over(argv: list[str]) -> int:
    for number in IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


def leave(exit_code: int) -> None:
    """End as the child did, without the interpreter's slow farewell."""
    if exit_code < 0:
        import ctypes
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Our core would replace the child's.
        # `signal.signal` works in the main thread only.
        ctypes.CDLL(None).signal(-exit_code, None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-exit_code])
        signal.raise_signal(-exit_code)
    os._exit(128 - exit_code if exit_code < 0 else exit_code)


def _leave_soon(exit_code: int) -> None:
    time.sleep(LINGER_SECONDS)
    leave(exit_code)


def _next_signal() -> tuple[int, bool]:
    """And whether it came from the keyboard, which signals the whole process group."""
    if sys.platform == "linux":
        info = signal.sigwaitinfo(FORWARDED_SIGNALS)
        return info.si_signo, info.si_code == SENT_BY_KERNEL and info.si_signo != signal.SIGHUP
    else:  # noqa: RET505 (mypy follows platforms by branch)
        return signal.sigwait(FORWARDED_SIGNALS), False


def _stand_in(stream: int) -> tuple[int, int]:
    if not is_terminal(stream):
        return os.pipe()
    import termios
    import tty

    try:
        ours, theirs = os.openpty()
    except OSError:
        return os.pipe()  # A sandbox may allow no new terminal, and the call matters more.
    tty.setraw(theirs)  # The real terminal does the translating.
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(stream))
    return ours, theirs


def _start_sentinel(pid: int) -> int | None:
    """SIGKILL cannot be forwarded, but it closes our end of the pipe that this shell reads."""
    try:
        theirs, _ours = os.pipe()
        return _start_helper(f"trap '' HUP INT QUIT TERM; read _; kill -9 {pid}", theirs, None)
    except OSError:
        return None


def _start_helper(script: str, stdin: int, stdout: int | None) -> int:
    actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_DUP2, stdin, 0)]
    if stdout:
        actions.append((os.POSIX_SPAWN_DUP2, stdout, 1))
    for unused in (2,) if stdout else (1, 2):
        actions.append((os.POSIX_SPAWN_OPEN, unused, os.devnull, os.O_WRONLY, 0))
    return os.posix_spawn(
        SHELL, ["sh", "-c", script], {"PATH": os.defpath}, file_actions=actions, setsigmask=()
    )
