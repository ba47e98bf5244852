"""The part of the user's Claude Code configuration that a sandboxed run gets.

The CLI merges its settings files, and any of them can open its sandbox or name a program that runs
outside it. So a sandboxed run loads none. It is given the settings that only restrict or choose a
model, the instructions and skills, and the hooks and servers that the user has allowed by name.
"""

import json
import posixpath
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from awayrun.config.settings import Settings
from awayrun.engines.claude.invocation import without_key_headers
from awayrun.engines.claude.permissions import LOCAL_SETTINGS, parse_rules
from awayrun.engines.output import mapping, sequence, string
from awayrun.errors import OperatorError
from awayrun.ports import Files
from awayrun.text.characters import decode

PROJECT_SETTINGS = ".claude/settings.json"
KEPT_KEYS = (
    *("model", "fallbackModel", "effortLevel", "alwaysThinkingEnabled", "availableModels"),
    *("modelOverrides", "language", "claudeMdExcludes", "skillOverrides", "respectGitignore"),
    *("disableSkillShellExecution", "cleanupPeriodDays", "forceLoginMethod", "forceLoginOrgUUID"),
)
# These name programs that fetch a paid login. Only the user's own file may give them.
LOGIN_KEYS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
SKILL_FOLDERS = ("skills", "commands")
CONTENT_FOLDERS = (*SKILL_FOLDERS, "agents")
MANAGED_FOLDERS = (
    *("/etc/claude-code", "/Library/Application Support/ClaudeCode"),
    "C:/Program Files/ClaudeCode",
)
NESTED_SKILLS = ("*/.claude/skills/*/SKILL.md", "*/*/.claude/skills/*/SKILL.md")
# With these a plugin starts programs of its own.
PLUGIN_PROGRAMS = ("hooks", "bin", "monitors", "settings.json", ".mcp.json", ".lsp.json")
MAX_IMPORT_DEPTH = 5  # This is the CLI's own limit.
MAX_TEXT_BYTES = 1 << 20

_FROM_SETTINGS = re.compile(r"^(?:Read|Edit)\(/(?!/)")
_IMPORT = re.compile(r"(?<!\S)@([\w~./][^\s`]*)")


class Hook(NamedTuple):
    event: str
    matcher: str
    handler: Mapping[str, Any]

    @property
    def text(self) -> str:
        return next(
            filter(None, map(string, map(self.handler.get, ("command", "url", "prompt")))), ""
        )


class UserConfig:
    def __init__(
        self, settings: Settings, files: Files, env: Mapping[str, str], checkout: str
    ) -> None:
        self._settings, self._files, self._checkout = settings, files, checkout
        profile = env.get("USERPROFILE") if sys.platform == "win32" else None
        self._home = profile or env.get("HOME", "")
        self.folder = env.get("CLAUDE_CONFIG_DIR") or f"{self._home}/.claude"
        self._paths = [f"{self.folder}/settings.json", f"{checkout}/{PROJECT_SETTINGS}"]
        self._paths.append(f"{checkout}/{LOCAL_SETTINGS}")
        self._scopes = list(map(self._object_at, self._paths))  # The weakest comes first.
        self._deny_rules: list[str] | None = None
        self._state = self._object_at(f"{env.get('CLAUDE_CONFIG_DIR') or self._home}/.claude.json")
        self._plugins = dict(self._find_plugins())

    def deny_rules(self) -> list[str]:
        """Raise OperatorError if a settings file is there and its rules cannot be read."""
        if self._deny_rules is None:
            read = self._files.read
            users, projects, _ = (parse_rules(read(path) or b"", path) for path in self._paths)
            # In the user's own file, a path with one slash starts at that file's folder.
            moved = (_FROM_SETTINGS.sub(lambda m: f"{m[0]}{self.folder}/", rule) for rule in users)
            self._deny_rules = [*moved, *projects]
        return self._deny_rules

    @property
    def own_variables(self) -> dict[str, str]:
        """The variables that the user's own file gives to claude."""
        return _variables(self._scopes[0])

    @property
    def project_variables(self) -> dict[str, str]:
        """The variables that the project's file sets. They may name its scripts."""
        return _variables(self._scopes[1])

    def headers_without_keys(self) -> dict[str, str]:
        """Return the custom headers that must override the files', if one of those sets a key."""
        return without_key_headers(*map(_variables, self._scopes))

    def kept_settings(self) -> dict[str, Any]:
        kept = {key: scope[key] for scope in self._scopes[:2] for key in KEPT_KEYS if key in scope}
        if self._settings.billing == "api":
            kept |= {key: self._scopes[0][key] for key in LOGIN_KEYS if key in self._scopes[0]}
        return kept

    def sandbox_denials(self, part: str, key: str) -> list[Any]:
        """Return a list from the settings' `sandbox`, such as `filesystem.denyRead`."""
        parts = (mapping(mapping(scope.get("sandbox")).get(part)) for scope in self._scopes)
        return [entry for each in parts for entry in sequence(each.get(key))]

    def rules_of_lane(self, lane: str) -> tuple[str, ...]:
        """Return the deny rules of the lane's own settings, which the checkout's may lack."""
        for path in self._files.matching(lane, PROJECT_SETTINGS):
            with suppress(OperatorError):
                return parse_rules(self._files.read(path, 0, MAX_TEXT_BYTES) or b"", path)
        return ()

    # Hooks and servers

    def hooks(self) -> list[Hook]:
        if any(scope.get("disableAllHooks") is True for scope in self._scopes):
            return []
        sources = [*self._scopes, *self._plugin_files("hooks/hooks.json")]
        return [
            Hook(event, string(mapping(group).get("matcher")), mapping(handler))
            for source in sources
            for event, groups in mapping(source.get("hooks")).items()
            for group in sequence(groups)
            for handler in sequence(mapping(group).get("hooks"))
        ]

    def is_allowed(self, hook: Hook) -> bool:
        return any(text in hook.text for text in self._settings.allow_hook)

    def allowed_hooks(self, lane: str) -> dict[str, list[Any]]:
        """Return the `hooks` setting. Without help, the CLI would not start them in the lane."""
        by_event: dict[str, list[Any]] = {}
        start = f"export CLAUDE_PROJECT_DIR={shlex.quote(lane)}; cd {shlex.quote(lane)} || exit\n"
        for hook in filter(self.is_allowed, self.hooks()):
            handler = dict(hook.handler)
            if "command" in handler:
                words = [hook.text, *map(string, sequence(handler.pop("args", None)))]
                line = shlex.join(words) if "args" in hook.handler else hook.text
                handler["command"] = start + line.replace("${CLAUDE_PROJECT_DIR}", lane)
            group = {"matcher": hook.matcher, "hooks": [handler]}
            by_event.setdefault(hook.event, []).append(group)
        return by_event

    def servers(self) -> dict[str, Any]:
        """Return each MCP server that the user would have in the checkout, by its name."""
        local = mapping(mapping(self._state.get("projects")).get(self._checkout))
        sources = [self._state, self._object_at(f"{self._checkout}/.mcp.json"), local]
        of_plugins = [each.get("mcpServers", each) for each in self._plugin_files(".mcp.json")]
        listed = [*of_plugins, *(source.get("mcpServers") for source in sources)]
        return {name: server for each in listed for name, server in mapping(each).items()}

    def allowed_servers(self, lane: str) -> dict[str, Any]:
        """Return the servers that may run, each changed so that it starts in the lane."""
        known, allowed = self.servers(), {}
        for name in filter(known.__contains__, self._settings.allow_mcp):
            allowed[name] = server = dict(mapping(known[name]))
            if "command" in server:
                words = [lane, server["command"], *sequence(server.get("args"))]
                server |= {"command": "/bin/sh", "args": ["-c", 'cd "$0" && exec "$@"', *words]}
        return allowed

    # Instructions and skills

    def instructions(self) -> dict[str, str]:
        """Return the user's own CLAUDE.md and rules, by the paths that they have in a project."""
        texts = {"CLAUDE.md": self._with_imports(f"{self.folder}/CLAUDE.md")}
        for path in self._files_below(f"{self.folder}/rules"):
            if path.endswith(".md"):
                texts[f".claude{path.removeprefix(self.folder)}"] = self._with_imports(path)
        return {path: text for path, text in texts.items() if text}

    def content(self) -> dict[str, str]:
        """Return where each skill, command and subagent is, by its path in a project.

        They come from the checkout, since an agent could turn those of its lane into links.
        """
        return {
            f".claude/{kind}/{name}": f"{top}/{kind}/{name}"
            for top in (f"{self._checkout}/.claude", self.folder)
            for kind in CONTENT_FOLDERS
            for name in self._files.names(f"{top}/{kind}")
        }

    def has_skills(self) -> bool:
        """Return whether a run would find any skill or command that the CLI does not bring."""
        files, plugins, worktree = self._files, self._plugins.values(), self._settings.worktree
        projects = (self._checkout, worktree, *MANAGED_FOLDERS)
        tops = [self.folder, *(f"{folder}/.claude" for folder in projects), *plugins]
        names = (n for top in tops for kind in SKILL_FOLDERS for n in files.names(f"{top}/{kind}"))
        manifests = self._plugin_files(".claude-plugin/plugin.json")
        return (
            any(not name.startswith(".") for name in names)
            or any(kind in manifest for manifest in manifests for kind in SKILL_FOLDERS)
            or any("SKILL.md" in files.names(folder) for folder in plugins)
            or any(files.matching(worktree, pattern) for pattern in NESTED_SKILLS)
        )

    def plugin_content(self) -> dict[str, str]:
        """Return where the parts of each plugin that start no program are, by `PLUGIN/PART`."""
        return {
            f"{plugin}/{name}": f"{folder}/{name}"
            for plugin, folder in self._plugins.items()
            for name in self._files.names(folder)
            if name not in PLUGIN_PROGRAMS and not name.startswith(".")
        }

    def _find_plugins(self) -> Iterator[tuple[str, str]]:
        enabled: dict[str, Any] = {}
        for scope in self._scopes:
            enabled |= mapping(scope.get("enabledPlugins"))
        installed = self._object_at(f"{self.folder}/plugins/installed_plugins.json")
        for name, copies in mapping(installed.get("plugins")).items():
            for copy in sequence(copies)[-1:] if enabled.get(name) else ():
                if folder := string(mapping(copy).get("installPath")):
                    yield posixpath.basename(name.partition("@")[0]), folder

    def _plugin_files(self, name: str) -> list[dict[str, Any]]:
        return [self._object_at(f"{folder}/{name}", folder) for folder in self._plugins.values()]

    def _object_at(self, path: str, plugin_root: str = "") -> dict[str, Any]:
        with suppress(OSError, ValueError, OperatorError):
            text = decode(self._files.read(path) or b"{}", path)
            root = json.dumps(plugin_root)[1:-1]
            return mapping(json.loads(text.replace("${CLAUDE_PLUGIN_ROOT}", root)))
        return {}

    def _files_below(self, folder: str, depth: int = 0) -> Iterator[str]:
        for name in self._files.names(folder) if depth < MAX_IMPORT_DEPTH else ():
            yield f"{folder}/{name}"
            yield from self._files_below(f"{folder}/{name}", depth + 1)

    def _with_imports(self, path: str, above: tuple[str, ...] = ()) -> str:
        """Return a file's text, followed by that of each file that it names with `@`."""
        texts = []
        with suppress(OSError, OperatorError):
            texts.append(decode(self._files.read(path, 0, MAX_TEXT_BYTES) or b"", path))
            prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", texts[0])
            for name in _IMPORT.findall(prose) if len(above) < MAX_IMPORT_DEPTH else ():
                whole = self._home + name[1:] if name.startswith("~/") else name
                inner = posixpath.normpath(posixpath.join(posixpath.dirname(path), whole))
                if inner not in (*above, path):
                    texts.append(self._with_imports(inner, (*above, path)))
        return "\n\n".join(filter(None, texts))


def _variables(scope: Mapping[str, Any]) -> dict[str, str]:
    values = mapping(scope.get("env")).items()
    return {name: each if isinstance(each, str) else json.dumps(each) for name, each in values}
