"""Runs a command, and prints its stdout and stderr together.

It is run as `python -m awayrun.system.dialogue TEXT UNTIL COMMAND...`. The command gets TEXT on its
stdin, which stays open until a line of output matches the pattern UNTIL. A server that stops at the
end of its input would otherwise never answer.
"""

import re
import shutil
import subprocess
import sys
import threading
from contextlib import suppress

ANSWER_SECONDS = 8
EXIT_SECONDS = 1


def main(text: str, until: str, program: str, *arguments: str) -> None:
    argv, pipe = [shutil.which(program) or program, *arguments], subprocess.PIPE
    child = subprocess.Popen(argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)
    source, sink = child.stdout, child.stdin
    assert source and sink

    def relay() -> None:
        for line in source:
            sys.stdout.buffer.write(line)
            if until and re.search(until.encode(), line):
                break

    (reading := threading.Thread(target=relay, daemon=True)).start()
    with suppress(OSError):  # It may have ended already.
        sink.write(text.encode())
    reading.join(ANSWER_SECONDS)
    sink.close()
    try:
        child.wait(EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        child.terminate()  # npm's wrapper passes this on, which it could not do with a kill.


if __name__ == "__main__":
    main(*sys.argv[1:])
