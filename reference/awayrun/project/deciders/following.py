"""Follows a check's command through scripts, make targets and package scripts, to find its files.

`shell/commands.py` finds what a line surely runs. This finds all that it may run, since a missed
file would let a row change its own check. So it has more lenient readers: they take scripts that
the shell parser rejects, and a makefile's includes, pattern rules and computed targets.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from awayrun.project.deciders.files import RUNNER_MODULES, Change, Kind, any_of, stem, text_of
from awayrun.project.shell.commands import MAKEFILES, REMEMBERED_COMMANDS, package_scripts
from awayrun.text.shell import words_of

MAX_DEPTH = 6  # Scripts, make targets and package scripts that call one another.
MAX_FOLLOWED = 100
MAX_FOLDERS = 4
MAX_EXPANDED_CHARS = 10_000


LINTERS = any_of("""
    mypy ruff flake8 pylint black isort pyright bandit eslint prettier biome stylelint tsc standard
    xo jshint markdownlint golangci-lint staticcheck gofmt rustfmt rubocop phpstan psalm phpcs
    clang-tidy clang-format shellcheck yamllint pre-commit go.vet cargo.clippy cargo.fmt
""")
# These take test files as operands.
FILE_RUNNERS = any_of(r"pytest py\.test unittest nose2 mocha ava tape? rspec phpunit pest bats")
OTHER_RUNNERS = any_of("jest vitest go cargo doctest ctest")
# These only look at files or move them about, or belong to the shell.
INSPECTORS = any_of(r"""
    [ef]?grep rg test \[\[? \]\]? cat head tail tee wc ls find sed awk jq sort uniq cut tr git echo
    printf true false : exit return set unset shift local trap wait sleep read mkdir rm cp mv touch
    chmod dirname basename pwd mktemp stat curl kill fi done esac case function \} popd which
""")
WRAPPERS = any_of(r"""
    ! \{ if then elif else while until do time env exec command nice nohup timeout export xargs npx
    bunx uvx xvfb-run cross-env c8 nyc
    (?:uv|poetry|pipenv|pdm|coverage).run (?:bundle|pnpm|npm).exec
""")
WRAPPER_VALUES = any_of("--with --extra --group --python --project --source --reporter -n -u")
SHELLS = any_of(r"(?:ba|da|z|k)?sh source \.")
INTERPRETERS = any_of(r"python[\d.]* py pypy3? node tsx ts-node ruby php perl pwsh")
CONFIG_OPTIONS = any_of(r"""
    -[crp] --config(?:-file|uration)? --rcfile --require --import --loader --bootstrap --file
    --setupFiles\w* --project --ignore-path
""")
TASK_FILES = {
    "just": "justfile Justfile .justfile",
    "task": "Taskfile.yml Taskfile.yaml",
    "tox": "tox.ini",
    "nox": "noxfile.py",
    "rake": "Rakefile",
}
CHECKING_NAME = re.compile(
    r"(?i)(?<![a-z])(?:(?:run)?tests?|checks?|checklib|verify|lint|ci|smoke|e2e|asserts?)(?![a-z])"
)
PROJECT_PROGRAM = re.compile(r"(?!/|.*(?:\.bin|env/bin|vendor/bin)/).*(?:/|\.(?:sh|py|rb|m?js)$)")
EXPECTED_NAME = re.compile(r"(?i)expect|golden|baseline|(?<![a-z])want")
SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)|`([^`\n]*)`")
ASSIGNMENT = re.compile(r"\w+=")
VERDICT_WORD = re.compile(r"(?i)\b(?:ok|pass(?:ed)?|success|fail(?:ed|ures?)?)\b")
REDIRECTION = re.compile(r"&?[<>]+&?")


@dataclass(frozen=True)
class Place:
    """Where a shell line runs."""

    folders: tuple[str, ...] = ("",)  # There are several after a `cd` to a computed folder.
    script_folder: str = ""
    depth: int = 0
    is_judged: bool = False  # Another command judges this one's output.

    def paths(self, word: str) -> list[str]:
        """Return the paths in the project that a word may name."""
        folders = self.folders
        if "$" in word:
            word = word.rpartition("$")[2].partition("/")[2]
            folders = (self.script_folder, *folders, "")
        joined = (posixpath.normpath(posixpath.join(f, word.replace("\\", "/"))) for f in folders)
        inside = ("" if path == "." else path for path in joined if not re.match(r"/|\.\.", path))
        return list(dict.fromkeys(inside))[:MAX_FOLDERS]

    def moved(self, word: str) -> "Place":
        return replace(self, folders=tuple(self.paths(word)) or ("",))

    def deeper(self) -> "Place":
        return replace(self, depth=self.depth + 1)


def _expand(text: str, variables: Mapping[str, str], pattern: str) -> str:
    for _ in range(MAX_DEPTH):
        if "$" not in text or len(text) >= MAX_EXPANDED_CHARS:
            break
        text = re.sub(pattern, lambda m: variables.get(m[1], m[0])[:MAX_EXPANDED_CHARS], text)
    return text


@lru_cache(maxsize=REMEMBERED_COMMANDS)
def _commands(text: str) -> tuple[tuple[tuple[str, ...], str], ...]:
    """Return the words of each simple command, and the operator that follows it."""
    commands = []
    for line in re.sub(r"\\\n|(?<=[|&])[ \t]*\n", " ", text.replace("\r", "")).split("\n"):
        line = re.sub(r"""('[^']*'|"[^"]*")|(?:^|\s)#.*""", r"\1", line)
        try:
            tokens = list(words_of(line))
        except ValueError:
            tokens = re.findall(r"[;&|()]+|[^\s;&|()'\"]+", line)
        words: list[str] = []
        for token in [*tokens, ";"]:
            if re.fullmatch(r"[;&|()]+", token):
                for operator in re.findall(r"&&|\|[|&]?|.", token):
                    commands.append((tuple(words), operator))
                    words = []
            else:
                words.append(token)
    return tuple(commands)


def _unwrapped(words: list[str]) -> list[str]:
    """Return a command without the assignments, keywords and launchers before it."""
    start = 0
    while start < len(words):
        word = words[start]
        if WRAPPERS.fullmatch(" ".join(words[start : start + 2])) or WRAPPER_VALUES.fullmatch(word):
            start += 2
        elif WRAPPERS.fullmatch(word) or re.match(r"\w+=|-|\d[\d.]*[smh]?$", word):
            start += 1
        else:
            break
    return words[start:]


def _values(words: Sequence[str], options: re.Pattern[str]) -> list[str]:
    """Return the values of the options, whether they follow a space or an equals sign."""
    flat = [part for word in words for part in (word.split("=", 1) if word[:1] == "-" else [word])]
    return [value for name, value in pairwise(flat) if options.fullmatch(name)]


def operands_of(words: Sequence[str], *options: re.Pattern[str]) -> list[str]:
    values = {value for each in options for value in _values(words, each)}
    return [word for word in words if not word.startswith("-") and word not in values]


class _Rule(NamedTuple):
    prerequisites: list[str]
    recipe: list[str]
    text: str


@dataclass
class _Makefile:
    rules: dict[str, list[_Rule]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=lambda: {"MAKE": "make", "CURDIR": "."})

    def expand(self, text: str) -> str:
        return _expand(text, self.variables, r"\$[({]([\w.-]+)[)}]")

    def read(self, text: str) -> list[str]:
        """Take in a makefile's rules and variables, and return the files that it includes."""
        included = []
        for block in re.finditer(
            r"(?m)^(.+)((?:\n+(?:\t|#|ifn?(?:eq|def)\b|else\b|endif\b).*)*)", text
        ):
            line = block[1].partition("#")[0].strip()
            if found := re.match(r"(?:export +)?([\w.-]+) *([:?+!]*)= *(.*)", line):
                earlier = self.variables.get(found[1], "") if found[2] == "+" else ""
                self.variables[found[1]] = f"{earlier} {found[3]}".strip()
            elif found := re.match(r"[-s]?include +(.*)", line):
                included += self.expand(found[1]).split()
            elif found := re.match(r"([^:=]+)::?([^;]*);?(.*)", self.expand(line)):
                recipe = [found[3], *re.findall(r"\n\t(.*)", block[2])]
                for target in found[1].split():
                    rule = _Rule(found[2].split(), recipe, block[0])
                    self.rules.setdefault(target, []).append(rule)
        return included

    def reach(self, goals: Iterable[str]) -> dict[str, list[_Rule]]:
        """Return the rules of the goals and of all their prerequisites."""
        patterns = [name for name in self.rules if "%" in name]
        reached: dict[str, list[_Rule]] = {}
        waiting = list(goals)
        while waiting:
            if (target := waiting.pop()) not in reached:
                alike = [name for name in patterns if fnmatchcase(target, name.replace("%", "*"))]
                reached[target] = [r for name in (target, *alike) for r in self.rules.get(name, ())]
                waiting += [name for rule in reached[target] for name in rule.prerequisites]
        return reached


@dataclass
class Check:
    """What a command runs, as far as its text and its scripts show."""

    change: Change
    kinds: dict[str, Kind] = field(default_factory=dict)
    programs: set[str] = field(default_factory=set)
    runner_arguments: list[list[str]] = field(default_factory=list)
    folders: set[str] = field(default_factory=lambda: {""})
    package_scripts: dict[str, set[str]] = field(default_factory=dict)
    new_package_scripts: dict[str, set[str]] = field(default_factory=dict)
    new_rules: dict[str, str] = field(default_factory=dict)
    followed: set[object] = field(default_factory=set)
    runs_linter: bool = False
    runs_unknown: bool = False
    is_cut_short: bool = False

    @property
    def runs_tests(self) -> bool:
        return bool(self.runner_arguments) or self.runs_unknown

    def follow(self, text: str, place: Place) -> None:
        """Note what these shell lines run."""
        for _ in range(MAX_DEPTH):
            if not (captured := SUBSTITUTION.findall(text)):
                break
            text = SUBSTITUTION.sub("$OUTPUT", text)
            for groups in captured:
                self.follow("".join(groups), replace(place, is_judged=True))
        commands = _commands(text)
        variables: dict[str, str] = {}
        outer: list[Place] = []
        for index, (written, operator) in enumerate(commands):
            words = [_expand(word, variables, r"\$\{?(\w+)\}?") for word in written]
            variables |= (word.partition("=")[::2] for word in filter(ASSIGNMENT.match, words))
            if "$" in "".join(written[:1]):
                words[:1] = words[0].split()
            match _unwrapped(words):
                case ["cd" | "pushd", *_, folder]:
                    place = place.moved(folder)
                case ["for", name, "in", *items]:
                    variables[name] = " ".join(items)
                case [_, *_] as command:
                    reader = list(commands[index + 1][0]) if operator in ("|", "|&") else []
                    judged = place.is_judged or operator == "&" or _is_judged(command, reader, text)
                    self._run(command, replace(place, is_judged=True) if judged else place)
            if operator == "(":
                outer.append(place)
            elif operator == ")" and outer:
                place = outer.pop()

    def _may_enter(self, key: object, place: Place) -> bool:
        if key in self.followed:
            return False
        if place.depth >= MAX_DEPTH or len(self.followed) >= MAX_FOLLOWED:
            self.is_cut_short = self.runs_unknown = True
            return False
        self.followed.add(key)
        return True

    def _changed(self, word: str, place: Place) -> list[str]:
        """Return the changed files that a word names, as a file, a folder or a glob."""
        found = []
        for path in filter(None, place.paths(word)):
            if path in self.change.statuses:
                found.append(path)
            elif re.search(r"[*?]", path):
                glob = path.replace("**/", "*")
                found += [each for each in self.change.statuses if fnmatchcase(each, glob)]
            else:
                found += [each for each in self.change.statuses if each.startswith(f"{path}/")]
        return found

    def _mark(self, words: Iterable[str], place: Place, kind: Kind) -> None:
        for word in words:
            for path in self._changed(word, place):
                self.kinds.setdefault(path, kind)

    def _run(self, words: list[str], place: Place) -> None:
        inputs = _values(words, any_of("<"))
        words = _without_redirections(words) or [":"]
        name, arguments = posixpath.basename(words[0]).removesuffix(".exe"), words[1:]
        self.programs.add(name)
        self.folders.update(place.folders)
        if INSPECTORS.fullmatch(words[0]) and "-exec" not in arguments:
            if name == "cat" and place.is_judged:
                self._mark(filter(EXPECTED_NAME.search, arguments), place, Kind.SCRIPT)
            elif name.endswith("grep"):
                self._mark(_values(arguments, any_of(r"-\w*f --file")), place, Kind.SCRIPT)
            return
        self._mark(inputs, place, Kind.SCRIPT)
        if name in ("diff", "cmp", "comm") or re.fullmatch(r"(?:sha\d*|md5)sum", name):
            files = operands_of(arguments)
            self._mark(list(filter(EXPECTED_NAME.search, files)) or files, place, Kind.SCRIPT)
        elif SHELLS.fullmatch(name):
            self._run_shell(name, [*arguments, *inputs], place)
        elif INTERPRETERS.fullmatch(name):
            self._run_interpreter(arguments, place)
        elif name in ("make", "gmake"):
            self._run_make(arguments, place)
        elif name in ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"):
            self._run_package_manager(name, arguments, place)
        elif PROJECT_PROGRAM.match(words[0]):
            self._run_file(words[0], arguments, place)
        else:
            self._run_tool(name, arguments, place)

    def _run_tool(self, name: str, arguments: list[str], place: Place) -> None:
        self.programs.add(name)
        for value in _values(arguments, CONFIG_OPTIONS):
            names = (value, f"{value}.js", f"{value}.rb", value.replace(".", "/") + ".py")
            paths = (path for each in names for path in place.paths(each))
            self.kinds |= dict.fromkeys(paths, Kind.CONFIG)
        if LINTERS.fullmatch(name) or LINTERS.fullmatch(" ".join([name, *arguments[:1]])):
            self.runs_linter = True
        elif FILE_RUNNERS.fullmatch(name) or OTHER_RUNNERS.fullmatch(name):
            self.runner_arguments.append(arguments)
            if FILE_RUNNERS.fullmatch(name) and "doctest" not in " ".join(arguments):
                files = operands_of(arguments, CONFIG_OPTIONS, any_of(r"--cov --ignore\S*"))
                names_a_file = re.compile(r"[^:]*\.\w+(?=$|:)").match
                self._mark((m[0] for m in map(names_a_file, files) if m), place, Kind.TEST)
            elif name == "go" and arguments[:1] == ["run"]:
                self._mark(filter(CHECKING_NAME.search, arguments[1:2]), place, Kind.SCRIPT)
        else:
            self.runs_unknown = True
            self.runner_arguments.append(arguments)
            for word in operands_of(arguments):
                is_script = name[:1] == "$" and word.endswith((".py", ".js", ".sh"))
                if is_script or ("." in word and CHECKING_NAME.fullmatch(stem(word))):
                    self._run_file(word, [], place)
            for task_file in TASK_FILES.get(name, "").split():
                self._mark([task_file], place, Kind.CONFIG)
                self._run_file(task_file, [], replace(place, is_judged=False))

    def _run_shell(self, name: str, arguments: list[str], place: Place) -> None:
        operands = operands_of(arguments, any_of(r"-\w*o"))
        if lines := _values(arguments, any_of(r"-[a-z]*c")):
            if self._may_enter((lines[0], place.folders), place):
                self.follow(lines[0], place.deeper())
        elif operands and "-n" not in arguments[:1]:
            place = replace(place, is_judged=place.is_judged and name not in ("source", "."))
            for word in operands[0].split():
                self._run_file(word, operands[1:], place, is_shell=True)

    def _run_interpreter(self, arguments: list[str], place: Place) -> None:
        operands = operands_of(arguments, any_of("-[WXIr] --require --import --loader"))
        options = arguments[: arguments.index(operands[0])] if operands else arguments
        rest = arguments[len(options) + 1 :]
        if "--test" in options:
            self._run_tool("tap", arguments, place)
        elif not operands or {"-c", "-e", "-p"}.intersection(options):
            self._run_tool("python", options[:-1], place)
        elif "-m" in options:
            module = operands[0].replace(".", "/")
            files = [f"{module}.py", f"{module}/__main__.py"]
            tools = (LINTERS, FILE_RUNNERS, OTHER_RUNNERS, RUNNER_MODULES)
            if any(each.fullmatch(module) for each in tools):
                self._run(_unwrapped([module, *rest]) or [module], place)
            else:
                for name in (*files, *(f"src/{each}" for each in files)):
                    self._run_file(name, rest, place)
        else:
            self._mark(_values(options, CONFIG_OPTIONS), place, Kind.CONFIG)
            self._run_file(operands[0], rest, place)

    def _run_file(
        self, word: str, arguments: list[str], place: Place, is_shell: bool = False
    ) -> None:
        """Note a program of the project's own, unless the check only exercises it."""
        is_exercised = place.is_judged or {"--help", "--version"}.intersection(arguments)
        if is_exercised and not CHECKING_NAME.search(word):
            self.runner_arguments.append(arguments)
            return
        place = replace(place, is_judged=False)
        paths = self._changed(word, place) if "*" in word else place.paths(word)
        for path in filter(None, paths):
            self.kinds.setdefault(path, Kind.SCRIPT)
            if not self._may_enter((path, place.folders), place):
                continue
            text = text_of(self.change.first(path))
            inner = replace(place.deeper(), script_folder=posixpath.dirname(path))
            is_launcher = stem(path) in ("gradlew", "mvnw")
            if not is_launcher and (is_shell or re.match(r"#!.*sh\b", text) or path[-3:] == ".sh"):
                self.follow(re.sub(r'"?\$[@*]"?', lambda _: " ".join(arguments), text), inner)
            else:
                self._run_tool("", arguments, place)
                self._follow_mentions("" if is_launcher else text, inner)

    def _follow_mentions(self, text: str, place: Place) -> None:
        """Note the scripts and expected output that a program in another language names."""
        words = dict.fromkeys(re.findall(r"[\w./-]*\w", text))
        names = {part for word in words for part in re.split(r"[./]", word)}
        self.programs |= names & {"doctest"}
        for path in self.change.statuses:
            is_beside = bool(place.script_folder) and posixpath.dirname(path) == place.script_folder
            is_beside &= bool(re.search(r"script|tool|hack|\bci\b", place.script_folder))
            if stem(path) in names and (
                is_beside or CHECKING_NAME.search(stem(path)) or EXPECTED_NAME.search(path)
            ):
                self.kinds.setdefault(path, Kind.SUPPORT)
        for word in words:
            if word.endswith(".sh"):
                self._run_file(word, [], place)
                self._run_file(f"$HERE/{word}", [], place)

    def _run_make(self, arguments: list[str], place: Place) -> None:
        folder_option, file_option = any_of("-C --directory"), any_of("-f --file --makefile")
        for folder in _values(arguments, folder_option):
            place = place.moved(folder)
        operands = operands_of(arguments, folder_option, file_option)
        goals = [word for word in operands if "=" not in word and not word.isdigit()]
        names = _values(arguments, file_option) or MAKEFILES
        paths = [path for name in names for path in place.paths(name)]
        if not self._may_enter((*paths, *goals), place):
            return
        main = next((path for path in paths if self.change.old(path) is not None), None)
        self.kinds |= dict.fromkeys(paths, Kind.CONFIG if main else Kind.SCRIPT)
        makefile = self._read_makefiles(paths if main is None else [main], place)
        goals = goals or makefile.variables.get(".DEFAULT_GOAL", "").split()
        goals = goals or [name for name in makefile.rules if name[0] not in ".%"][:1]
        reached = makefile.reach(goals)
        if main and (missing := [goal for goal in goals if not reached[goal]]):
            newer = _Makefile()
            newer.read(text_of(self.change.new(main)).replace("\\\n", " "))
            added = {k: v for k, v in newer.reach(missing).items() if k not in makefile.rules}
            texts = dict.fromkeys(rule.text for rules in added.values() for rule in rules)
            self.new_rules[main] = "".join(f"\n{text}\n" for text in texts)
            reached |= added
        self.runs_unknown |= not goals or not all(reached.get(goal) for goal in goals)
        self._follow_rules(makefile, reached, replace(place.deeper(), is_judged=False))

    def _read_makefiles(self, paths: list[str], place: Place) -> _Makefile:
        makefile, waiting = _Makefile(), list(paths)
        for count, path in enumerate(waiting):
            if count == MAX_FOLLOWED:
                self.is_cut_short = True
                break
            for name in makefile.read(text_of(self.change.first(path)).replace("\\\n", " ")):
                name = re.sub(r"\$\(wildcard|\)$", "", name)
                self._mark([name], place, Kind.CONFIG)
                waiting += [each for each in place.paths(name) if each and each not in waiting]
        return makefile

    def _follow_rules(
        self, makefile: _Makefile, reached: dict[str, list[_Rule]], place: Place
    ) -> None:
        phony = {name for rule in makefile.rules.get(".PHONY", ()) for name in rule.prerequisites}
        for target, rules in reached.items():
            if target in makefile.rules and target not in phony:
                # Once a file has its name, a target is up to date and its recipe does not run.
                stale = filter(self.change.is_added, self._changed(target, place))
                self.kinds |= dict.fromkeys(stale, Kind.CONFIG)
            self.runs_unknown |= "$" in target
            for rule in rules:
                first = "".join(rule.prerequisites[:1])
                for line in filter(None, rule.recipe):
                    line = makefile.expand(line).replace("$<", first).replace("$@", target)
                    line = re.sub(r"\$[({](\w+)[)}]", r"$\1", line.replace("$$", "$"))
                    self.follow(line.lstrip("@+- \t"), place)

    def _run_package_manager(self, name: str, arguments: list[str], place: Place) -> None:
        folder_option = any_of("--prefix --cwd --dir -C")
        for folder in _values(arguments, folder_option):
            place = place.moved(folder)
        operands = operands_of(arguments, folder_option, any_of("-w --workspace --filter -F"))
        operands = operands[operands[:1] in (["run"], ["run-script"]) :]
        if re.search(
            r"(?:^| )(?:-[rwF]|-ws|--workspaces?|--filter|--recursive)\b", " ".join(arguments)
        ):
            self.runs_unknown = True
        if not operands or operands[0] in ("ci", "install"):
            return
        rest = [word for word in arguments[arguments.index(operands[0]) + 1 :] if word != "--"]
        takes_several = name.startswith("run-") or name == "npm-run-all"
        for path in place.paths("package.json"):
            for script in operands if takes_several else operands[:1]:
                script = "test" if script == "t" else script
                if not self._run_package_script(path, script, [] if takes_several else rest, place):
                    self._run_tool(script, rest, place)

    def _run_package_script(self, path: str, name: str, rest: list[str], place: Place) -> bool:
        """Follow a script of package.json, and say whether there is one."""
        old = package_scripts(text_of(self.change.old(path)))
        scripts = {key: line for key, line in old.items() if fnmatchcase(key, name)}
        deciding = self.package_scripts.setdefault(path, set())
        if not scripts and name in (new := package_scripts(text_of(self.change.new(path)))):
            self.new_package_scripts.setdefault(path, set()).add(name)
            scripts = {name: new[name]}
        for key, line in scripts.items():
            deciding |= {f"pre{key}", key, f"post{key}"}
            if self._may_enter((path, key), place):
                lines = [
                    old.get(f"pre{key}", ""),
                    " ".join([line, *rest]),
                    old.get(f"post{key}", ""),
                ]
                for each in lines:
                    self.follow(
                        each,
                        replace(place.deeper(), is_judged=place.is_judged and "test" not in key),
                    )
        return bool(scripts)


def _without_redirections(words: list[str]) -> list[str]:
    marks = [index for index, word in enumerate(words) if REDIRECTION.fullmatch(word)]
    dropped = {index + step for index in marks for step in (0, 1)}
    dropped |= {index - 1 for index in marks if words[index - 1] in ("1", "2")}
    return [word for index, word in enumerate(words) if index not in dropped]


def _is_judged(command: list[str], reader: list[str], script: str) -> bool:
    """Say whether another command judges this one's output, and not merely its own verdict."""
    if VERDICT_WORD.search(" ".join(reader)):
        return False
    if reader and reader[0] not in ("head", "tail", "tee", "cat"):
        return True
    saved = [name for name in _values(command, any_of("&?>>?")) if name != "/dev/null"]
    judge = r"\b(?:diff|cmp|grep)\b[^\n;&|]*"
    return any(re.search(judge + re.escape(posixpath.basename(name)), script) for name in saved)
