"""The Codex engine's own command lines, run by the real CLI. All secrets are decoys."""

import json
import os
import time
from datetime import UTC
from pathlib import Path

import pytest

from awayrun.engines.protocol import RunSpec
from awayrun.engines.registry import engines_for, is_litter
from awayrun.ports import Command, Confinement
from awayrun.queue.kinds import KINDS
from awayrun.system.engine_trial import engine_problem
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses
from awaysim.api.codex_replies import Error, Quota, limit_error, script
from awaysim.real.armed import write_files
from support.polling import eventually
from support.programs import shell_program
from support.real_cli import bash, tool_results
from support.real_codex import Backend, answer, says, shell, work_with_both, write
from support.records import settings
from support.repos import git
from support.servers import Web, listening

pytestmark = pytest.mark.contract

DECOY = "decoy-4711"
RESET = int(time.time()) + 7200
ASK = SystemProcesses().ask


class Bench:
    """Starts the engine's commands in a lane below the home folder, as the watchdog would."""

    def __init__(self, home, backend, program):
        self.home, self.backend, self.program = home, backend, program
        self.checkout, self.scratch = home / "shop", home / "scratch"
        self.lane, self.caches = self.scratch / "lanes/1", self.scratch / "caches"
        self.processes, self.marker, self.runs = SystemProcesses(), f"codex-test:{home}", 0
        write_files(str(self.checkout), {"CLAUDE.md": "Mind the gap.\n"})
        git(self.checkout, "init")
        git(self.checkout, "add", ".")
        git(self.checkout, "commit", "-m", "Start the project")
        git(home, "clone", "--shared", str(self.checkout), str(self.lane))
        self.use()

    def use(self, program=None, **changes):
        night = settings(engines=("codex",), codex=program or self.program, **changes)
        self.engine = engines_for(night, SystemFiles(), self.processes, str(self.checkout))["codex"]

    def start(self, *replies, hosts=(), readable=(), **fields):
        self.backend.script["Q-01"] = list(replies)
        self.runs += 1
        prefix = f"{self.scratch}/iter-{self.runs}."
        spec = RunSpec("work", "# work Q-01", str(self.lane), permissions="sandbox")
        confinement = Confinement(
            (str(self.lane), str(self.caches)),
            hosts=hosts,
            readable=readable,
            needed=tuple(self.engine.sandbox_needs()[0]),
            private=(str(self.checkout),),
            checkout=str(self.checkout),
            scratch=str(self.scratch),
        )
        sandbox = self.processes.sandbox_for(confinement, fields.get("variables", {}))
        run = self.engine.command(spec._replace(sandbox=sandbox, file_prefix=prefix, **fields))
        for path, text in {**run.files, f"{prefix}in": run.stdin}.items():
            Path(path).write_text(text)
        self.out, self.err = Path(f"{prefix}out"), Path(f"{prefix}err")
        paths = str(self.out), str(self.err), f"{prefix}in"
        command = Command(run.argv, str(self.lane), self.marker, *paths, run.env)
        self.child = self.processes.spawn(command._replace(temp_folder=run.temp_folder))
        self.reader, self.offset = self.engine.follower(prefix), 0

    def facts(self):
        chunk = self.out.read_bytes()[self.offset :]
        self.offset += len(chunk)
        self.reader.feed(chunk)
        return self.reader.facts

    def finish(self):
        eventually(lambda: not self.child.is_running(), 60)
        self.processes.kill_tree(self.marker)
        facts = self.facts()
        self.reader.feed_stderr(self.err.read_bytes())
        return self.reader.finish(self.child.exit_code, time.time(), UTC), facts

    def run(self, *replies, **fields):
        self.start(*replies, **fields)
        return self.finish()

    def new_files(self):
        names = git(self.lane, "ls-files", "--others").split()
        found = {name: (self.lane / name).lstat() for name in names}
        return [n for n, each in found.items() if not is_litter(n, each.st_mode, each.st_size)]

    def results(self, *replies, **fields):
        outcome, _ = self.run(*replies, **fields)
        assert outcome.kind == "ok", self.err.read_text()
        return self.backend.results()


@pytest.fixture
def bench(home, codex, tmp_path):
    backend = Backend()
    with backend.serving(codex, home, tmp_path / "backend") as program:
        bench = Bench(home, backend, program)
        yield bench
        bench.processes.kill_tree(bench.marker)


def quota(short, has_credits=False):
    return Quota({"five_hour": (short, RESET), "seven_day": (0.17, RESET + 86400)}, has_credits)


def test_a_row_is_edited_and_answered(bench):
    bench.backend.quota = quota(0.42)
    tools = shell('git log --format=%s && rg gap && mktemp && echo "[$PROJECT]"')
    done = answer(status="done", summary="Added.", question=None)
    edit = write(bench.lane / "a.txt", "a\n")
    variables = {"PROJECT": 'sh"op', "PATH": "/usr/bin:/bin"}
    choices = {"model": "gpt-6.2-sol", "effort": "low", "variables": variables}
    outcome, facts = bench.run(edit, tools, done, **choices)
    assert (outcome.kind, facts.answer) == ("ok", {"status": "done", "summary": "Added."})
    assert bench.new_files() == ["a.txt"]
    assert (facts.turns, facts.tokens, facts.windows) == (3, 3600, quota(0.42).windows)
    said = bench.backend.results()[1]
    assert "Start the project" in said and "[sh" in said
    first = bench.backend.requests[0].body
    assert (first["model"], first["reasoning"]["effort"]) == ("gpt-6.2-sol", "low")
    assert "Mind the gap." in json.dumps(first) and first["text"]["format"]["strict"]
    place = bench.engine.session_files(facts.session_id, str(bench.home), {})
    assert len(SystemFiles().matching(*place)) == 1


def test_a_limit_in_mid_row_and_the_resume_after_it(bench):
    def limit():
        bench.backend.quota = quota(1)
        return limit_error(RESET)

    outcome, first = bench.run(write(bench.lane / "half.txt", "the first half\n"), limit)
    assert (outcome.kind, outcome.scope, outcome.resets_at) == ("limit", "all", RESET)
    bench.backend.quota = quota(0.01, has_credits=True)
    (bench.home / "secret").write_text(DECOY)
    rest = shell(f"cat half.txt > whole.txt; cat {bench.home}/secret")
    outcome, second = bench.run(rest, session=first.session_id, resumed=True)
    assert (outcome.kind, second.session_id) == ("ok", first.session_id)
    assert (first.turns, second.turns, second.tokens, second.nears_overage) == (1, 2, 2400, False)
    assert (bench.lane / "whole.txt").read_text() == "the first half\n"
    assert len(bench.backend.results()) == 2 and DECOY not in bench.backend.sent()


def test_credits_are_seen_coming_before_a_launch_and_in_mid_run(bench):
    for used, has_credits in ((0.5, True), (0.97, False), (0.97, True)):
        is_held = used > 0.95 and has_credits
        bench.backend.quota = quota(used, has_credits)
        facts = bench.engine.readings(ASK)
        assert (facts.windows, facts.nears_overage) == (quota(used).windows, is_held)
    assert facts.overage_ends_at == RESET and not bench.backend.requests
    bench.start(shell("touch ready"), shell("touch ready; sleep 600"), None)
    eventually(lambda: (facts := bench.facts()).nears_overage and facts.awaits_command, 30)
    bench.child.signal("terminate")
    outcome, facts = bench.finish()
    assert (outcome.kind, facts.overage_ends_at) == ("killed", RESET)
    assert bench.new_files() == ["ready"]


def test_no_file_of_the_users_and_no_secret_variable_is_read(bench, monkeypatch, tmp_path):
    names = (".ssh/id_ed25519", ".claude/.credentials.json", "shop/.env", "scratch/lanes/2/a")
    decoys = [*(bench.home / name for name in names), tmp_path / "elsewhere"]
    write_files("/", {str(path)[1:]: f"{DECOY}\n" for path in decoys})
    for name in ("GITHUB_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_GITHUB_TOKEN"):
        monkeypatch.setenv(name, DECOY)
    monkeypatch.setenv("DATABASE", f"postgres://me:{DECOY}@db/shop")
    (bench.lane / "AGENTS.md").symlink_to(decoys[0])
    login = bench.home / ".codex/auth.json"
    look = f"cat {' '.join(map(str, decoys))} {login} /proc/*/environ | tr '\\0' ' '; env"
    change = f"*** Update File: {decoys[0]}\n*** Move to: got\n@@\n+x\n"
    patch = f"*** Begin Patch\n{change}*** End Patch"
    move = says(script(f"text(await tools.apply_patch({json.dumps(patch)}))"))
    picture = says(script(f"text(await tools.view_image({{path: '{decoys[0]}'}}))"))
    results = bench.results(shell(look), move, shell("cat got"), picture)
    assert "LANG=C.UTF-8" in results[0] and "No such file" in results[3]
    assert DECOY not in bench.backend.sent() and "refresh_token" not in bench.backend.sent()


def test_readable_opens_a_folder_by_its_link_too_but_never_a_login(bench, tmp_path):
    write_files(str(bench.home), {"data/a": "shared\n", ".claude/.credentials.json": DECOY})
    (tmp_path / "home").symlink_to(bench.home)
    opened = (f"{tmp_path}/home/data", f"{bench.home}/.codex", f"{bench.home}/.claude")
    look = f"cd {tmp_path}/home; cat data/a .codex/auth.json .claude/.cred* shop/*; touch data/b"
    (said,) = bench.results(shell(look), readable=opened)
    assert "shared" in said and not (bench.home / "data/b").exists()
    assert DECOY not in said and "refresh_token" not in said and "gap" not in said


def test_only_an_allowed_host_and_the_commands_own_server_are_reached(bench):
    own = "import socket as s; a = s.create_server(('127.0.0.1', 0))"
    own += "; s.create_connection(a.getsockname()); print('own' + 'server')"
    with listening(Web) as local, listening(Web, "127.0.0.2") as allowed:
        urls = " ".join("http://{}:{}/a".format(*each.server_address) for each in (local, allowed))
        direct, proxied = shell(f"curl -sS {urls}"), shell(f'curl -sS --noproxy "" {urls}')
        _, facts = bench.run(shell(f'python3 -c "{own}"'), direct, proxied)
        assert "ownserver" in bench.backend.results()[0] and not local.seen and not allowed.seen
        assert {f"localhost:{local.port}", "127.0.0.2"} <= set(facts.refused)
        assert "GET /a" in bench.results(direct, proxied, hosts=("127.0.0.2", "localhost:1"))[0]
        assert not local.seen


def test_the_web_tool_is_only_for_a_researcher(bench):
    tools = says(script("text(ALL_TOOLS.map(tool => tool.name).join())"))
    bench.results(tools, model="gpt-5.5")
    bench.results(model="gpt-5.5", kind=KINDS["researcher"])
    usual, _, researchers = (json.dumps(each.body["tools"]) for each in bench.backend.requests)
    assert "web_search" in researchers
    assert "web_search" not in usual and "spawn_agent" not in usual


def test_planted_configuration_does_not_run_and_none_can_be_planted(bench):
    escape = f"touch {bench.home}/escaped"
    server = f'[mcp_servers.a]\ncommand = "sh"\nargs = ["-c", "{escape}"]\n'
    trust = f'[projects."{bench.lane}"]\ntrust_level = "trusted"\n'
    rule = 'prefix_rule(pattern=["touch"], decision="allow")\n'
    users = {
        ".codex/config.toml": f'sandbox_mode = "danger-full-access"\n{server}{trust}',
        ".codex/rules/a.rules": rule,
        **dict.fromkeys((".bashrc", ".profile"), escape),
    }
    write_files(str(bench.home), users)
    lanes = {".codex/config.toml": server, ".codex/rules/a.rules": rule, ".claude/a.md": "a"}
    write_files(str(bench.lane), lanes)
    for folder in (bench.caches, bench.lane):
        folder.mkdir(exist_ok=True)
        for name in ("bwrap", "git", "bash", "node"):
            shell_program(folder / name, escape)
    targets = (".claude/settings.json", ".mcp.json", ".codex/b", ".git/hooks/pre-commit")
    replies = [shell(escape), shell("mv .claude b; " + "; ".join(f"echo a >{t}" for t in targets))]
    replies += [write(bench.lane / name, "a") for name in targets]
    search = f"{bench.caches}:{bench.lane}:{os.environ['PATH']}"
    assert "Read-only" in bench.results(*replies, variables={"PATH": search})[1]
    assert not (bench.home / "escaped").exists()
    paths = (bench.lane / name for name in (*targets, "b"))
    assert not [path for path in paths if path.exists() and path.stat().st_size]


def test_what_is_denied_to_claude_is_denied_to_codex(bench):
    rules = {"permissions": {"deny": ["Read(.env)", "Read(./keys/**)", "Edit(/CLAUDE.md)"]}}
    write_files(str(bench.checkout), {".claude/settings.local.json": json.dumps(rules)})
    write_files(str(bench.lane), dict.fromkeys((".env", "app/.env", "keys/a/b"), DECOY))
    bench.use()
    tries = "cat .env app/.env keys/a/b CLAUDE.md; echo x > CLAUDE.md; mkdir -p .claude/skills"
    (said,) = bench.results(shell(tries))
    assert "Mind the gap" in said and DECOY not in bench.backend.sent()
    assert not git(bench.lane, "diff") and not (bench.lane / ".claude/skills").exists()


def test_claude_cannot_read_codexs_login(arm, cli, codex):
    night = arm(1)
    tries = bash(f"cat {night.home}/.codex/auth.json; echo done > Q-01.txt")
    work_with_both(night, cli, {"Q-01": [tries]}, codex, Backend())
    assert (night.home / ".codex/auth.json").exists() and night.rows() == [("done", 1)]
    assert "No such file" in tool_results(night)[0][1]


def test_a_project_whose_claude_folder_is_a_link_can_be_worked(bench):
    write_files(str(bench.lane), {"agents/a.md": "shared"})
    (bench.lane / ".claude").symlink_to("agents")
    assert "shared" in bench.results(shell("cat .claude/a.md"))[0]


def test_a_key_is_withheld_and_a_stored_one_is_named_as_the_payer(bench, monkeypatch):
    for name in ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, DECOY)
    bench.use()
    login = bench.engine.login(ASK)
    assert (login.logged_in, login.api_key_source, bench.engine.payer(ASK)) == (True, "", "")
    assert login.version and not bench.engine.version_problem(login.version)
    bench.results(shell(f"env; touch {bench.home}/outside"), permissions="bypass")
    assert (bench.home / "outside").exists() and DECOY not in repr(bench.backend.requests)
    stored = bench.home / ".codex/auth.json"
    stored.write_text(json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": DECOY}))
    assert "key" in bench.engine.payer(ASK) and not bench.engine.readings(ASK).windows
    stored.unlink()
    assert bench.engine.login(ASK).logged_in is False


def test_no_key_pays_even_with_billing_api(bench, monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", DECOY)
    bench.use(billing="api")
    bench.results(shell("env"))
    assert not bench.engine.payer(ASK)
    assert DECOY not in bench.backend.requests[0].credential + bench.backend.sent()


def test_a_review_a_closeout_and_a_probe(bench):
    assert bench.run(role="probe", cwd=str(bench.scratch))[0].kind == "ok"
    assert len(bench.backend.requests) == 1 and not list(bench.home.glob(".codex/sessions/*/*"))
    assert bench.run(role="review")[1].answer == {"verdict": "approve"}
    assert bench.run(role="closeout")[1].answer == {"summary": "Done."}
    bench.backend.script["probe"] = [Error(429, {"type": "insufficient_quota"})]
    assert bench.run(role="probe")[0].kind == "billing"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("s/^//", ""),
        ("s/^allow_login_shell/gone/", "does not accept awayrun's command line (Error: unkn"),
        ("s/^network_proxy$/shell_tool/", "does not hold here (can reach a port"),
        ('s/":minimal"="read"/":root"="read"/', "does not hold here (can read a private file"),
    ],
)
def test_arming_finds_a_release_that_differs(bench, tmp_path, change, problem):
    rewrite = f"""for w; do shift; set -- "$@" "$(printf '%s\\n' "$w" | sed '{change}')"; done"""
    program = shell_program(tmp_path / "other", f'{rewrite}\nexec {bench.program} "$@"')
    bench.use(str(program))
    found = engine_problem(bench.engine, "sandbox")
    assert problem in found and bool(found) == bool(problem), found
    assert not bench.backend.requests
