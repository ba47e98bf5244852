"""What claude-quota-guard adds to a call: start-up time, and memory on a large output.

Run it with the interpreter that has awayrun installed: python benchmarks/guard.py
It exits 1 if a target is missed. It needs a POSIX shell, and uses an empty home and stubs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import GUARD, RESULT, TOOL_RESULT, compile_package, peak_mib, write_script

MAX_START_UPS = 2.5  # With a claude that takes 0.2 s, the least that the real one does.
MAX_MEMORY_MIB = 30
OUTPUTS = {
    "stream-json": f"yes '{TOOL_RESULT}'",
    "lines of text": "yes 'An answer that mentions a rate limit, over and over.'",
    "one endless line": "tr '\\0' x </dev/zero",
}


def stub(home: Path, body: str) -> dict[str, str]:
    path = home / "claude"
    write_script(path, body, "/bin/sh")
    return {"HOME": str(home), "PATH": os.defpath, "CLAUDE_REAL_BIN": str(path)}


def seconds(argv: list[str], env: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.perf_counter() - start


def added_start_ups(name: str, env: dict[str, str], guard: list[str], runs: int) -> float:
    """The three commands take turns, so that a busy machine slows them alike."""
    commands = [sys.executable, "-c", "pass"], [env["CLAUDE_REAL_BIN"], "-p", "hi"]
    rounds = [
        [seconds(argv, env) for argv in (*commands, [*guard, "-p", "hi"])] for _ in range(runs)
    ]
    interpreter, bare, guarded = map(statistics.median, zip(*rounds, strict=True))
    ratio = (guarded - bare) / interpreter
    print(
        f"{name:28}+{(guarded - bare) * 1000:5.1f} ms = {ratio:.2f} × {interpreter * 1000:.1f} ms"
    )
    return ratio


def peak_while_relaying(name: str, env: dict[str, str]) -> float:
    start = time.perf_counter()
    guard = subprocess.Popen([GUARD, "-p", "hi"], env=env, stdout=subprocess.PIPE)
    size = sum(map(len, iter(lambda: guard.stdout.read1(1 << 20), b"")))
    peak = peak_mib(guard)
    print(
        f"{name:28}{peak:6.1f} MiB for {size / 1e6:.0f} MB in {time.perf_counter() - start:.1f} s"
    )
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=31)
    parser.add_argument("--megabytes", type=int, default=1000)
    args = parser.parse_args()
    compile_package()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        env = stub(home, f"sleep 0.2; echo '{RESULT}'")
        ratio = added_start_ups("claude takes 0.2 s", env, [GUARD], args.runs)
        added_start_ups(
            "as a job: two guards", env, [GUARD, "--job", "a", "--", "claude"], args.runs
        )
        added_start_ups("claude is instant", stub(home, f"echo '{RESULT}'"), [GUARD], args.runs)
        peak = max(
            peak_while_relaying(name, stub(home, f"{source} | head -c {args.megabytes}000000"))
            for name, source in OUTPUTS.items()
        )
    met = ratio <= MAX_START_UPS and peak <= MAX_MEMORY_MIB
    print(
        f"targets ({MAX_START_UPS} start-ups, {MAX_MEMORY_MIB} MiB): {'met' if met else 'MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
