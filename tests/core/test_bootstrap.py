import pytest

from awayrun.core.config.bootstrap import from_project, from_setting


@pytest.mark.parametrize(
    ("folder", "word"), [("/my $lanes/1", "'/my $lanes/1'"), ("C:/my lanes/1", '"C:/my lanes/1"')]
)
def test_a_shell_line_gets_the_folder_quoted_and_runs_in_it(folder, word):
    assert from_setting("make -C {worktree}", folder) == (f"make -C {word}", folder)


def test_a_projects_command_gets_the_folder_as_it_is_and_runs_in_the_main_checkout():
    command = from_project(["./setup", "--in={worktree}"], "/my lanes/1", "/shop")
    assert command == (["./setup", "--in=/my lanes/1"], "/shop")
