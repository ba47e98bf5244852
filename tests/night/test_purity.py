"""House rules that the layers alone do not hold."""

import ast
import re
import sys
from pathlib import Path

import pytest

import awayrun

PACKAGE = Path(awayrun.__file__).parent
WORLD = {"pathlib", "random", "secrets", "shutil", "signal", "socket", "subprocess"}
WORLD |= {"tempfile", "threading", "time", "uuid", "psutil"}
# These parts of `os` only work on text.
PURE_OS = {
    "os.sep",
    *(f"os.path.{name}" for name in ("basename", "dirname", "join", "normpath", "relpath")),
    *("os.path.pathsep", "os.path.sep"),
}
# The prompts read the package's own templates, and Claude's deny rules spell out the home folder.
EXCEPTIONS = {
    ("prompts.py", "open"),
    ("permissions.py", "os.path.realpath"),
    ("permissions.py", "os.path.expanduser"),
}
PURE = [
    "outcomes.py",
    *(f"night/{name}.py" for name in ("events", "state", "plan", "limits", "proofs", "verdict")),
    *("night/choices.py", "night/pace.py", "night/merge_queue.py"),
]
# The pure modules may import each other, these packages, and these values that a port returns.
PURE_HELPERS = (
    *("awayrun.text", "awayrun.queue.row", "awayrun.config.settings", "awayrun.engines.answers"),
    *("awayrun.account.breaker", "awayrun.night.discovery", "awayrun.ports.Candidate"),
    *(f"awayrun.account.spending.{name}" for name in ("Cost", "OtherNights", "WINDOW_SECONDS")),
    *(f"awayrun.engines.{name}" for name in ("registry.BY_NAME", "registry.owner_of", "protocol")),
    "awayrun.engines.registry.BY_ACCOUNT",
)
CLOCK_READS = {"now", "today", "utcnow"}


def trees(place):
    paths = [PACKAGE / place] if place.endswith(".py") else sorted((PACKAGE / place).rglob("*.py"))
    assert paths
    return [(path.name, ast.parse(path.read_bytes())) for path in paths]


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def names_under_os(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module in ("os", "os.path"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and re.fullmatch(
            r"os\.(path\.\w+|(?!path$)\w+)", name := ast.unparse(node)
        ):
            yield name


@pytest.mark.parametrize("folder", ["night", "orchestrated", "engines", "project", "outcomes.py"])
def test_the_world_is_reached_through_ports_alone(folder):
    found = [(name, module) for name, tree in trees(folder) for module in imports(tree)]
    assert [each for each in found if each[1].split(".")[0] in WORLD] == []
    calls = [
        (name, ast.unparse(node.func))
        for name, tree in trees(folder)
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    ]
    forbidden = {"open", "print", *(f"{t}.{r}" for t in ("date", "datetime") for r in CLOCK_READS)}
    assert {call for call in calls if call[1] in forbidden} - EXCEPTIONS == set()
    uses_of_os = {(name, used) for name, tree in trees(folder) for used in names_under_os(tree)}
    assert {use for use in uses_of_os if use[1] not in PURE_OS} - EXCEPTIONS == set()


@pytest.mark.parametrize("module", PURE)
def test_a_pure_module_imports_no_port_and_nothing_that_uses_one(module):
    ((_, tree),) = trees(module)
    pure = ["awayrun." + each.removesuffix(".py").replace("/", ".") for each in PURE]
    allowed = tuple(f"{name}." for name in (*pure, *PURE_HELPERS))
    names = [
        f"{node.module}.{alias.name}." if isinstance(node, ast.ImportFrom) else f"{alias.name}."
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    assert [n for n in names if n.startswith("awayrun") and not n.startswith(allowed)] == []


def test_the_guard_imports_no_third_party_code():
    own = {"awayrun", *sys.stdlib_module_names}
    found = {module for _, tree in trees("guard") for module in imports(tree)}
    assert {module for module in found if module.split(".")[0] not in own} == set()
