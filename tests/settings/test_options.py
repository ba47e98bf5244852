"""The settings as options of `away arm`."""

import pytest

from awayrun.commands.options import load_night


def armed(operator, *options, **env):
    operator.write_queue("write a.txt")
    operator.arm(*options, **env)
    return load_night(str(operator.scratch() / "away.env")).settings


def test_list_options_are_repeated_or_separated_by_commas(operator):
    ports = ("--allow-port", "5432", "--allow-port", "6379,9000")
    folders = ("--writable", operator.home, "--writable", operator.home.parent)
    settings = armed(operator, *ports, *folders, "--allow-host", "https://example.com/a")
    assert settings.allow_port == (5432, 6379, 9000)
    assert settings.writable == (operator.home.as_posix(), operator.home.parent.as_posix())
    assert settings.allow_host == ("example.com",)


def test_an_empty_option_turns_a_step_off_or_clears_a_list(operator):
    settings = armed(operator, "--suite", "", "--writable", "", SUITE="false", WRITABLE="/a")
    assert (settings.suite, settings.bootstrap, settings.writable) == ("", None, ())


@pytest.mark.parametrize(("options", "lanes"), [((), 1), (("--lanes", "2"), 2)])
def test_a_port_makes_one_lane_the_default(operator, options, lanes):
    assert armed(operator, "--allow-port", "5432", *options, LANES="3").lanes == lanes


def test_a_path_to_copy_is_typed_from_the_current_folder(operator):
    top = operator.repo
    (top / ".git/info").mkdir(exist_ok=True)
    (top / ".git/info/exclude").write_text(".env\nkey\n")
    operator.repo = top / "web"
    operator.repo.mkdir()
    for name in ("web/.env", ".env", "key"):
        (top / name).write_text("decoy")
    operator.write_queue("write a.txt")
    assert "inside the repository" in operator.arm("--copy", "../../x", status=1)
    operator.arm("--copy", ".env,../.env", "--copy", top / "key")
    operator.repo = top
    settings = load_night(str(operator.scratch() / "away.env")).settings
    assert settings.copy == ("web/.env", ".env", "key")
