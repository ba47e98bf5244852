import pytest

from awayrun.config.project import Project, parse_project, read_project
from awayrun.errors import OperatorError
from awayrun.orchestrated.profile import away_section, find_test_commands
from awayrun.system.files import SystemFiles


def test_defaults_without_files(tmp_path):
    assert read_project(SystemFiles(), str(tmp_path)) == Project()


def test_settings_and_profile_as_windows_saves_them(tmp_path):
    files = SystemFiles()
    settings = '{"projects_dir": ".\\\\計画\\\\", "bootstrap": ["make", "{worktree}"], "other": 1}'
    files.write(f"{tmp_path}/.claude/project-workflow.json", settings.encode("utf-16"))
    profile = "# 手順\r\n## 無人自動実行\r\nテスト: `npm test`\r\n## その他\r\nテスト: `x`\r\n"
    files.write(f"{tmp_path}/計画/WORKFLOW.md", profile.encode("cp932"))
    assert read_project(files, str(tmp_path)) == Project(
        "計画",
        "計画/WORKFLOW.md",
        "計画/backlog.md",
        ("make", "{worktree}"),
        "テスト: `npm test`",
        ("npm test",),
    )


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ('"projects_dir": ""', "inside the repository"),
        ('"projects_dir": 3', "inside the repository"),
        ('"projects_dir": ".git/hooks"', "inside the repository"),
        ('"profile": "a/../../b.md"', "inside the repository"),
        ('"backlog_file": "/etc/x"', "inside the repository"),
        ('"backlog_file": "C:\\\\x"', "inside the repository"),
        ('"bootstrap": 3', "a program and its arguments"),
        ('"bootstrap": []', "a program and its arguments"),
        ('"bootstrap": ["npm", ""]', "a program and its arguments"),
        ("// a comment", "not JSON"),
    ],
)
def test_refusals_name_the_line(member, cause):
    with pytest.raises(OperatorError, match=f"^p.json:3: .*{cause}"):
        parse_project(f'{{\n"other": 1,\n{member}\n}}'.encode(), "p.json")


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"[]", "one object")])
def test_a_file_with_no_object_is_refused(data, cause):
    with pytest.raises(OperatorError, match=cause):
        parse_project(data, "p.json")


@pytest.mark.parametrize(
    "profile",
    [
        "# Workflow\n## Away run\n\nbody\n### Part\n```\n# comment\n```\n## Next\nother",
        "# About away runs\nintro\n## 7. Away-run (nightly)\nbody\n### Part\n```\n# comment\n```",
        "Away run\n--------\nbody\n### Part\n```\n# comment\n```\n\nNext\n----\nother",
    ],
)
def test_the_away_section_ends_at_the_next_heading_of_its_rank(profile):
    assert away_section(profile) == "body\n### Part\n```\n# comment\n```"


def test_a_mention_or_a_fenced_heading_is_no_away_section():
    assert away_section("# Workflow\n```\n## Away run\n```\nAn away run is nice.") == ""


@pytest.mark.parametrize(
    "section",
    [
        "Test commands: `pytest -q` and `npm test`",
        "- **Tests:** `pytest -q` (covers `src/`), `npm test`\n- Deploy: `make deploy`",
        "- Test suites\n  - back end: `pytest -q`\n  - front end: `npm test`\n- Lint: `ruff`",
        "Tests:\n\n- `pytest -q`\n- `npm test`\n\nDiscovery sources:\n- test gaps: `coverage`",
        "### Testing\n```sh\n# both\n$ pytest \\\n  -q\nnpm test  # slow\n```\n### Ship\n`make`",
        "### Tests\nRun `pytest -q`, then `npm test`, but never `make deploy`. See `docs/a.md`.",
        "| What | How |\n|---|---|\n| Unit tests | `pytest -q` |\n| UI tests | `npm test` |",
        "- テストコマンド：`pytest -q`、`npm test`\n- 事前承認：テストの追加 `rm -r x`",
        "Tests: `pytest -q`, `npm test`\n\nPre-approved: adding tests with `make fixtures`",
        "### Test commands\n\n    pytest -q\n    npm test\n",
        "Test commands (pre-approved):\n- `pytest -q`\n- `npm test`\n- do not run `make e2e`",
        "- Tests (do not need a network): `pytest -q`, `npm test`",
    ],
)
def test_commands_are_found_however_they_are_listed(section):
    assert find_test_commands(section) == ("pytest -q", "npm test")
