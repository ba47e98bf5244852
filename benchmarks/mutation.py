"""Run mutmut's mutants of the pure modules against the in-process tests: tox -e mutation

It exits 1 unless a failing test kills 85% of them. Those that time out, or that no test reaches,
count against that. Each mutant that was not killed is shown in mutants/survivors.txt. For Linux.

`mutmut run` starts pytest anew for each mutant, which takes hours. Here pytest collects once, and
each mutant gets a fork that runs the tests which reach the mutated statement.
"""

import __future__

import argparse
import ast
import difflib
import gc
import importlib
import inspect
import mmap
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import tomllib
from collections import Counter, defaultdict
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

import pytest
from _pytest.runner import runtestprotocol
from mutmut.mutation.file_mutation import mutate_file_contents
from mutmut.utils.format_utils import orig_function_and_class_names_from_key

import awayrun

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(awayrun.__file__).parent
SOURCES = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["mutmut"][
    "source_paths"
]
SURVIVORS = ROOT / "mutants" / "survivors.txt"
LEAST_KILLED_PCT = 85
TEST_FOLDERS = ("account", "engines", "night", "output", "queue", "settings", "text")
# Slow, or out of a mutant's reach: property tests, child processes, huge inputs, outside data.
LEFT_OUT = (
    *(
        "hypothesis",
        "test_lease_machine",
        "test_purity",
        "test_corpus",
        "test_own_recordings and 7",
    ),
    *("test_adds_at_once", "test_bash_reads", "test_kill", "test_success_loads_no_wording"),
    *("test_events_far_over", "test_memory"),
)
REAL_FIXTURES = {"operator", "arm", "rig"}  # Their tests start real commands.
# A test times out once it has taken this many times its usual CPU time, and a second more.
TEST_SLOWDOWN = 5
MUTANT_WALL_SECONDS = 300
MUTANT_MEMORY_BYTES = 2 << 30
VERDICTS = ("killed", "survived", "no test", "timeout", "crashed")
VERDICT_OF_EXIT = {1: "killed", 0: "survived", -signal.SIGPROF: "timeout"}


class Mutant(NamedTuple):
    name: str
    function: FunctionType
    definition: ast.FunctionDef
    lines: range  # Of the statement that it changes.
    diff: str


def source_files():
    """Return the installed files that the paths in pyproject.toml name."""
    places = [PACKAGE / Path(path).relative_to("reference/awayrun") for path in SOURCES]
    return [
        path
        for place in places
        for path in (sorted(place.rglob("[!_]*.py")) if place.is_dir() else [place])
    ]


def module_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)


def mutants_of(path, wanted):
    source = path.read_text(encoding="utf-8")
    with chdir(ROOT):  # Where mutmut finds its configuration.
        mutated = mutate_file_contents(str(path), source)
    module = importlib.import_module(f"awayrun.{module_of(path)}")
    statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    definitions = {getattr(node, "name", ""): node for node in ast.walk(ast.parse(mutated.code))}
    code = mutated.code.split("\n")
    for key in mutated.mutant_names:
        name, owner = orig_function_and_class_names_from_key(key)
        function = inspect.getattr_static(getattr(module, owner) if owner else module, name)
        function = getattr(function, "__func__", function)
        stem, _, number = key.rpartition("_")
        label = f"{module_of(path)}:{function.__qualname__}:{number}"
        if not wanted(label):
            continue
        before, after = (
            [line.replace(node.name, name) for line in code[node.lineno - 1 : node.end_lineno]]
            for node in (definitions[f"{stem}_orig"], definitions[key])
        )
        line = mutated.source_span_by_mutant_name[key].start_line
        spans = (range(node.lineno, node.end_lineno + 1) for node in statements)
        yield Mutant(
            label,
            function,
            definitions[key],
            min((span for span in spans if line in span), key=len),
            "\n".join(list(difflib.unified_diff(before, after, n=0, lineterm=""))[3:]),
        )


def install(mutant):
    mutant.definition.decorator_list = []  # What is replaced is the function under a classmethod.
    tree, made = ast.Module([mutant.definition], []), {}
    code = compile(tree, mutant.name, "exec", __future__.annotations.compiler_flag)
    exec(code, mutant.function.__globals__, made)
    for part in ("__code__", "__defaults__", "__kwdefaults__"):
        setattr(mutant.function, part, getattr(made[mutant.definition.name], part))


def forget_cached_results():
    for name, module in list(sys.modules.items()):
        if name.startswith("awayrun."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def passes(test, following=None):
    return not any(report.failed for report in runtestprotocol(test, False, following))


class Campaign:
    """A pytest plugin that takes the place of the loop over tests."""

    def __init__(self, paths, wanted, scratch):
        self.paths, self.wanted, self.scratch = paths, wanted, scratch
        self.tally = Counter()
        self.tests, self.seconds = [], []
        self.reached_by = defaultdict(set)  # For each file and line, indexes into `tests`.
        self.order = []  # The latest killers, then the fastest. It changes no verdict.
        self.current = memoryview(mmap.mmap(-1, 4)).cast("i")  # The test that a fork is in.

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            raise session.Failed("some tests could not be collected")
        self.tests = [it for it in session.items if REAL_FIXTURES.isdisjoint(it.fixturenames)]
        self.trace_tests()
        self.seconds = [self.seconds_of(index) for index in range(len(self.tests))]
        self.order = sorted(range(len(self.tests)), key=self.seconds.__getitem__)
        forget_cached_results()
        print(f"{len(self.tests)} tests\n{'module':24}", *(f"{name:>8}" for name in VERDICTS))
        with SURVIVORS.open("w", encoding="utf-8", buffering=1) as survivors:
            for path in self.paths:
                self.judge_module(path, survivors)
        return True

    def trace_tests(self):
        package, lines = str(PACKAGE), set()

        def trace(frame, event, argument):
            if frame.f_code.co_filename.startswith(package):
                lines.add((frame.f_code.co_filename, frame.f_lineno))
                return trace
            return None

        for index, test in enumerate(self.tests):
            forget_cached_results()
            lines.clear()
            sys.settrace(trace)
            passes(test)
            sys.settrace(None)
            for line in lines:
                self.reached_by[line].add(index)

    def seconds_of(self, index):
        began = time.process_time()
        if not passes(self.tests[index]):
            pytest.exit(f"{self.tests[index].nodeid} fails without any mutant")
        self.empty_scratch()
        return time.process_time() - began

    def judge_module(self, path, survivors):
        mutants = list(mutants_of(path, self.wanted))
        gc.collect()
        gc.freeze()
        tally = Counter()
        for mutant in mutants:
            verdict = self.judge(mutant, str(path))
            tally[verdict] += 1
            if verdict != "killed":
                print(f"# {mutant.name} {verdict}\n{mutant.diff}", file=survivors)
        gc.unfreeze()
        self.tally += tally
        if tally:
            print(summary(module_of(path), tally), flush=True)

    def judge(self, mutant, file):
        reaching = set().union(*(self.reached_by[file, line] for line in mutant.lines))
        if not reaching:
            return "no test"
        if not (pid := os.fork()):
            try:
                os._exit(self.try_mutant(mutant, [i for i in self.order if i in reaching]))
            finally:
                os._exit(2)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self.empty_scratch()
        if status:
            self.order.remove(self.current[0])
            self.order.insert(0, self.current[0])
        return VERDICT_OF_EXIT.get(status, "crashed")

    def try_mutant(self, mutant, indexes):
        resource.setrlimit(resource.RLIMIT_AS, (MUTANT_MEMORY_BYTES, MUTANT_MEMORY_BYTES))
        signal.alarm(MUTANT_WALL_SECONDS)
        install(mutant)
        self.tests[0].config.pluginmanager.register(FirstFailure())
        for index, following in zip(indexes, [*indexes[1:], None], strict=True):
            self.current[0] = index
            signal.setitimer(signal.ITIMER_PROF, 1 + TEST_SLOWDOWN * self.seconds[index])
            passes(self.tests[index], None if following is None else self.tests[following])
        return 0

    def empty_scratch(self):
        shutil.rmtree(self.scratch)
        self.scratch.mkdir()


class FirstFailure:
    """Ends the fork before pytest spends time on describing the failure."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            os._exit(1)


def killed_pct(tally):
    return 100 * tally["killed"] / tally.total()


def summary(name, tally):
    counts = " ".join(f"{tally[verdict]:8}" for verdict in VERDICTS)
    return f"{name:24} {counts} {killed_pct(tally):6.1f}% of {tally.total()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modules", nargs="*", default=["*"], help="such as 'night.*' or text.times")
    parser.add_argument("--again", action="store_true", help="only the last run's survivors")
    parser.add_argument("--sample", type=float, default=100, metavar="PCT", help="a random share")
    parser.add_argument("--seed", type=int, default=1, help="of the sample (default: 1)")
    args = parser.parse_args()
    paths = [
        path
        for path in source_files()
        if any(fnmatch(module_of(path), pattern) for pattern in args.modules)
    ]
    again = set(SURVIVORS.read_text(encoding="utf-8").split()) if args.again else None

    def wanted(name):
        is_drawn = random.Random(f"{args.seed} {name}").random() * 100 < args.sample
        return is_drawn and (again is None or name in again)

    SURVIVORS.parent.mkdir(exist_ok=True)
    # A mutant may write to any relative path.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        scratch = Path(folder, "tests")
        campaign = Campaign(paths, wanted, scratch)
        options = [
            *(str(ROOT / "tests" / name) for name in TEST_FOLDERS),
            *("-k", " and ".join(f"not ({words})" for words in LEFT_OUT)),
            *("-qq", "--assert=plain", "--capture=sys", f"--basetemp={scratch}"),
            *(f"-pno:{name}" for name in ("cacheprovider", "logging", "unraisableexception")),
        ]
        if pytest.main(options, [campaign]) or not campaign.tally:
            sys.exit("the run is incomplete, or found no mutant")
    print(summary("all", campaign.tally))
    return int(not args.again and killed_pct(campaign.tally) < LEAST_KILLED_PCT)


if __name__ == "__main__":
    sys.exit(main())
