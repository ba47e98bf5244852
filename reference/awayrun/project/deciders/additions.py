"""Says whether an edit to a Python test file or a snapshot leaves every old test as it was.

The answer is no wherever that cannot be told. `blocks.py` does the same for other languages.
"""

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Iterator

from awayrun.project.deciders.blocks import NAME, writes_to_project

_PYTHON_HOOK = re.compile(
    r"(?i)(?:async)?(?:set_?up|tear_?down)(?:_?(?:module|class|function|method))?"
    r"|load_tests|pytest_(?!asyncio|mock)\w+|pytestmark|collect_ignore\w*|__(?!all__)\w+__"
)
_PYTEST_FIXTURES = re.compile(
    r"cache|cap(?:sys|fd|log)\w*|monkeypatch|mocker|recwarn|request|tmp_?(?:path|dir)(?:_factory)?"
    r"|doctest_namespace|event_loop\w*|anyio_backend|subtests|benchmark|snapshot"
)
_PYTHON_REACHES_OUT = re.compile(
    r"(?<![\w.])(?:setattr|delattr|exec|eval|globals|vars|__import__)\(|\bsys\.(?:modules|set\w+)"
    r"|\b(?:_exit|atexit|MonkeyPatch\(|__dict__|__code__|__globals__|__setattr__|_outcome)"
    r"|\bshouldStop|\bdef (?:run|__call__)\(self, result"
    r"|\bpytest\.exit|\brequest\.(?:session|config|node)|\bpatch\b[^\0]*\.(?:start|__enter__)\("
)
_MUTATORS = re.compile(r"append|extend|insert|update|clear|pop|remove|setdefault|add|__setitem__")
_ENDS_IMPORT = re.compile(r"(?:pytest\.|sys\.)?(?:skip|importorskip|xfail|exit|quit)|[\w.]*main")
Function = ast.FunctionDef | ast.AsyncFunctionDef


def only_adds_python(
    old: str, new: str, outer_fixtures: Callable[[], str], is_conftest: bool
) -> bool:
    """Say whether `new` is `old` with new tests, helpers and fixtures that no old test can meet.

    `outer_fixtures` gives the text of the conftest.py files whose fixtures this file may override.
    """
    try:
        old_tree, new_tree = parse_python(old), parse_python(new)
        added = _added_python(old_tree.body, new_tree.body, None)
        if added is None:
            return False
        if not old_tree.body and not is_conftest:
            added = [(node, None) for node, _ in added if not _is_for_own_file(node)]
        elif not _uses_its_imports([node for node, _ in added]):
            return False
        shared, taken = _shared_names(new_tree), _python_names(old_tree)
        defined = {node.name for node, _ in added if isinstance(node, Function)}
        classes = {node.name: node for node in old_tree.body if isinstance(node, ast.ClassDef)}
        return all(
            _is_new_member(node, owner, classes)
            if owner
            else _is_new_global(node, taken, outer_fixtures)
            for node, owner in added
        ) and not any(_has_effects(node, shared, defined) for node, _ in added)
    except (ValueError, RecursionError):
        return False


def _is_for_own_file(node: ast.stmt) -> bool:
    """Say whether it is a usual statement that reaches no further than the file's own tests."""
    usual = r"from \S+ import \*|if __name__ == '__main__':(?:\n {4}.*)+"
    code = ast.unparse(node)
    if code.startswith("pytestmark = "):
        return not _has_effects(node, set(), set())
    return bool(re.fullmatch(usual, code))


def _uses_its_imports(added: list[ast.stmt]) -> bool:
    """Say whether each new name is used. One that is not may be a fixture that applies itself."""
    imports = [node.names[0] for node in added if isinstance(node, ast.ImportFrom | ast.Import)]
    used = {each.id for node in added for each in ast.walk(node) if isinstance(each, ast.Name)}
    names = {(each.asname or each.name).partition(".")[0] for each in imports}
    return names - {"annotations"} <= used


def parse_python(text: str) -> ast.Module:
    try:
        # As bytes, so that a coding comment means what it means to the interpreter.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.encode(errors="surrogateescape"))
    except (SyntaxError, MemoryError) as error:
        raise ValueError(error) from None


def _single_statements(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements without docstrings, and with one import for each imported name."""
    for node in body:
        match node:
            case ast.Import(names):
                yield from (ast.Import([name]) for name in names)
            case ast.ImportFrom(module, names, level):
                yield from (ast.ImportFrom(module, [name], level) for name in names)
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                yield node


def _python_head(node: ast.stmt) -> str:
    if isinstance(node, ast.ClassDef):
        parts = [*node.decorator_list, *node.bases, *node.keywords]
        return " ".join([node.name, *map(ast.dump, parts)])
    return ast.dump(node)


def _added_python(
    old: list[ast.stmt], new: list[ast.stmt], owner: ast.ClassDef | None
) -> list[tuple[ast.stmt, ast.ClassDef | None]] | None:
    """Return each added statement with the old class that holds it, or None if one is gone."""
    waiting = [(_python_head(node), node) for node in _single_statements(old)][::-1]
    added: list[tuple[ast.stmt, ast.ClassDef | None]] = []
    for node in _single_statements(new):
        if not waiting or waiting[-1][0] != _python_head(node):
            added.append((node, owner))
            continue
        _, twin = waiting.pop()
        if isinstance(twin, ast.ClassDef) and isinstance(node, ast.ClassDef):
            inner = _added_python(twin.body, node.body, twin)
            if inner is None:
                return None
            added += inner
    return None if waiting else added


def _python_names(tree: ast.AST) -> set[str]:
    """Return the names that the code binds or uses. A string may name a fixture."""
    fields = ("id", "arg", "name", "asname", "value")
    values = (getattr(node, field, None) for node in ast.walk(tree) for field in fields)
    return {value.partition(".")[0] for value in values if isinstance(value, str)}


def _shared_names(tree: ast.Module) -> set[str]:
    """Return the names that may hold something that other tests use too."""
    names = {node.name for node in tree.body if isinstance(node, ast.ClassDef | Function)}
    for node in tree.body:
        if isinstance(node, ast.Assign):
            names |= {target.id for target in node.targets if isinstance(target, ast.Name)}
    for inner in ast.walk(tree):
        if isinstance(inner, ast.alias):
            names.add(inner.asname or inner.name.partition(".")[0])
    for inner in ast.walk(tree):
        if isinstance(inner, ast.Assign) and _root(inner.value) in names:
            names |= {target.id for target in inner.targets if isinstance(target, ast.Name)}
    return names


def _root(node: ast.expr) -> str:
    """Return the name at the start of `a.b[c]`, or "" if it starts with something else."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _is_new_global(node: ast.stmt, taken: set[str], outer_fixtures: Callable[[], str]) -> bool:
    match node:
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            name = alias.asname or alias.name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) | ast.ClassDef(name):
            pass
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            marks = " ".join(map(ast.unparse, node.decorator_list))
            if "fixture" in marks and (
                re.search(r"autouse|\bname=|\*\*", marks)
                or _PYTEST_FIXTURES.fullmatch(name)
                or name in NAME.findall(outer_fixtures())
            ):
                return False
        case _:
            return False
    return name not in taken and not _PYTHON_HOOK.fullmatch(name)


def _is_new_member(node: ast.stmt, owner: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> bool:
    """Say whether it is a test method that replaces neither a method nor an inherited one."""
    if not isinstance(node, Function) or not node.name.startswith("test"):
        return False
    if any("fixture" in ast.unparse(mark) for mark in node.decorator_list):
        return False
    family = [owner]
    for each in family:
        for base in map(ast.unparse, each.bases):
            if base not in classes and not re.search(r"Case$|^object$", base):
                return False
            if base in classes and classes[base] not in family:
                family.append(classes[base])
    return not any(node.name in _python_names(each) for each in family)


def _has_effects(statement: ast.stmt, shared: set[str], defined: set[str]) -> bool:
    """Say whether the code may change something that outlives its own test."""
    code = ast.unparse(statement)
    if _PYTHON_REACHES_OUT.search(code) or writes_to_project(code):
        return True
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store()):
                if _root(node) in shared or not _root(node) or "__class__" in ast.unparse(node):
                    return True
            case ast.Call(ast.Attribute(value, method)) if _MUTATORS.fullmatch(method):
                is_module = isinstance(value, ast.Name) and value.id.islower()
                if _root(value) in shared and not is_module:
                    return True
            case ast.Global():
                return True
    return any(
        called in defined or _ENDS_IMPORT.fullmatch(called) for called in _import_calls(statement)
    )


def _import_calls(node: ast.AST) -> Iterator[str]:
    """Yield what the code calls while its module is imported. A `raise` counts as `exit`."""
    if isinstance(node, ast.Call):
        yield ast.unparse(node.func)
    if isinstance(node, ast.Raise):
        yield "exit"
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, Function):
        yield from (mark.id for mark in node.decorator_list if isinstance(mark, ast.Name))
        children = [*node.decorator_list, node.args]
    for child in () if isinstance(node, ast.Lambda) else children:
        yield from _import_calls(child)


# Snapshots

_SNAPSHOT_ENTRIES = {
    "snap": r"exports\[(`(?:\\.|[^`\\$]|\$(?!\{))*+`)\] = `(?:\\.|[^`\\$]|\$(?!\{))*+`;",
    "ambr": r"(?m:^# name: ([^\n]*)\n.*?^# ---$)",
}


def only_adds_snapshots(old: str, new: str, extension: str) -> bool:
    """Say whether a snapshot file of Jest, Vitest or syrupy only gains entries with new names."""
    if extension not in _SNAPSHOT_ENTRIES:
        return False
    entry = re.compile(_SNAPSHOT_ENTRIES[extension], re.DOTALL)
    before, after = ([(m[1], m[0]) for m in entry.finditer(text)] for text in (old, new))
    return (
        entry.sub("", old).split() == entry.sub("", new).split()
        and set(before) <= set(after)
        and len(dict(after)) == len(after)
    )
