"""Runs a program so that the guard's caller cannot tell the guard from the program.

This module is loaded before claude starts, so it imports as little as it can.
"""

import errno
import os
import signal
import sys
import time
from _thread import start_new_thread

from awayrun.system.processes.marks import Stamping, marker_variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def open_standard_streams() -> None:
    """Open any closed standard stream, so that no pipe or lock of ours gets its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def popen_arguments(argv: list[str]) -> list[str] | str:
    """Return the command as `subprocess` needs it, which for a Windows .cmd file is a string."""
    if sys.platform == "win32":
        from shutil import which

        from awayrun.text.shell import batch_line, is_batch

        argv = [which(argv[0]) or argv[0], *argv[1:]]
        if is_batch(argv[0]):
            return batch_line(os.environ.get("COMSPEC", "cmd.exe"), argv)
    return argv


if sys.platform == "win32":
    import subprocess

    class GuardedProcess:
        """The program shares our console, so it gets Ctrl-C directly."""

        def __init__(
            self, argv: list[str], capture: bool, env: "Mapping[str, str]" = os.environ
        ) -> None:
            """With `capture`, `outputs` maps 1 and 2 to both ends of that stream's pipe."""
            self.outputs = {stream: os.pipe() for stream in (1, 2) if capture}
            for number in (signal.SIGINT, signal.SIGBREAK):
                signal.signal(number, lambda *_: None)
            stdout, stderr = (self.outputs[stream][1] if capture else stream for stream in (1, 2))
            command = popen_arguments(argv)
            self._process = subprocess.Popen(
                command, stdin=0, stdout=stdout, stderr=stderr, env=env
            )

        def wait(self) -> int:
            return self._process.wait()

        def kill(self) -> None:
            self._process.kill()

        terminate = kill

    def replace_with(argv: list[str]) -> int:
        """Run the program and return its exit code, since Windows cannot replace a process."""
        return GuardedProcess(argv, capture=False).wait()

    def is_terminal(stream: int) -> bool:
        """Return whether the stream is a console. `isatty` would be true of NUL as well."""
        try:
            os.get_terminal_size(stream)
        except (OSError, ValueError):
            return False
        return True

    def exit_like_child(exit_code: int) -> None:
        os._exit(exit_code - (1 << 32) if exit_code >= 1 << 31 else exit_code)

else:
    ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
    FORWARDED_SIGNALS = (*ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
    IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
    SENT_BY_KERNEL = 0x80  # Linux's SI_KERNEL.
    # After an ending signal, we wait this long for a stalled reader once the child has exited.
    LINGER_SECONDS = 10
    SHELL = "/bin/sh"

    is_terminal = os.isatty

    class GuardedProcess:
        """The program shares our process group, stdin and terminal, and gets our signals."""

        def __init__(
            self, argv: list[str], capture: bool, env: "Mapping[str, str]" = os.environ
        ) -> None:
            """With `capture`, `outputs` maps 1 and 2 to both ends of that stream's pipe."""
            self.outputs = {stream: _open_capture(stream) for stream in (1, 2) if capture}
            self._exit_code: int | None = None
            self._is_ending = False
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            # Signals are blocked first, so that none can end us and leave the child behind.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED_SIGNALS)
            try:
                self._pid = self._spawn(argv, env, list(mask))
            except OSError:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                raise
            start_new_thread(self._forward_signals, ())
            self._sentinel = _start_sentinel(self._pid)

        def wait(self) -> int:
            """Return the exit code, which is negative if a signal ended the child."""
            self._exit_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            if self._sentinel:
                os.kill(self._sentinel, signal.SIGKILL)
                os.waitpid(self._sentinel, 0)
            if self._is_ending:
                start_new_thread(_exit_soon, (self._exit_code,))
            return self._exit_code

        def terminate(self) -> None:
            self._send(signal.SIGTERM)

        def kill(self) -> None:
            self._send(signal.SIGKILL)

        def _send(self, number: int) -> None:
            try:
                if self._exit_code is None:
                    os.kill(self._pid, number)
            except OSError:
                return  # It has just ended.

        def _spawn(self, argv: list[str], env: "Mapping[str, str]", mask: list[int]) -> int:
            actions = [(os.POSIX_SPAWN_DUP2, ends[1], to) for to, ends in self.outputs.items()]
            try:
                return os.posix_spawnp(
                    argv[0],
                    argv,
                    env,
                    file_actions=actions,
                    setsigmask=mask,
                    setsigdef=IGNORED_BY_PYTHON,
                )
            except OSError as error:
                if error.errno != errno.ENOEXEC or argv[0] == SHELL:
                    raise
                # It is a script with no #! line, which a shell or cron would have run.
                return self._spawn([SHELL, "-c", '"$0" "$@"', *argv], env, mask)

        def _forward_signals(self) -> None:
            while True:
                number, child_has_it = _next_signal()
                self._is_ending |= number in ENDING_SIGNALS
                if self._exit_code is not None:
                    if self._is_ending:
                        _exit_soon(self._exit_code)
                elif not child_has_it:
                    self._send(number)

    def replace_with(argv: list[str]) -> int:
        for number in IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        os.execvp(argv[0], argv)

    def exit_like_child(exit_code: int) -> None:
        """Exit with the child's code or signal, and skip the interpreter's slow shutdown."""
        if exit_code < 0:
            import ctypes
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Our core would replace the child's.
            # `signal.signal` works in the main thread only.
            ctypes.CDLL(None).signal(-exit_code, None)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [-exit_code])
            signal.raise_signal(-exit_code)
        os._exit(128 - exit_code if exit_code < 0 else exit_code)

    def _exit_soon(exit_code: int) -> None:
        time.sleep(LINGER_SECONDS)
        exit_like_child(exit_code)

    def _next_signal() -> tuple[int, bool]:
        """Wait for a signal. Return it, and whether the keyboard sent it to the child too."""
        if sys.platform == "linux":
            info = signal.sigwaitinfo(FORWARDED_SIGNALS)
            return info.si_signo, info.si_code == SENT_BY_KERNEL and info.si_signo != signal.SIGHUP
        else:  # noqa: RET505 (mypy follows platforms by branch)
            return signal.sigwait(FORWARDED_SIGNALS), False

    def _open_capture(stream: int) -> tuple[int, int]:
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
        """Start a shell that kills the child if we die, since SIGKILL cannot be forwarded."""
        script = f"trap '' HUP INT QUIT TERM; read _; kill -9 {pid}"
        silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
        try:
            theirs, _ours = os.pipe()
            actions = [(os.POSIX_SPAWN_DUP2, theirs, 0), *silence]
            return os.posix_spawn(
                SHELL, ["sh", "-c", script], {}, file_actions=actions, setsigmask=()
            )
        except OSError:
            return None


def start_call(argv: list[str], env: "Mapping[str, str]") -> tuple[GuardedProcess, str]:
    """Start claude as a process tree of its own. Return it, and the tree's marker."""
    marker = f"guard/{os.urandom(8).hex()}/"
    with Stamping(marker):
        return GuardedProcess(argv, True, {**env, **marker_variable(marker)}), marker
