"""Toolchains in a temporary home work in the sandbox, and the decoys beside them stay hidden."""

import os
import subprocess
import sys

import pytest

from awayrun.ports import Confinement
from awayrun.project.ecosystems import BY_NAME
from awayrun.system.caches import mirror, mirror_links
from support.programs import shell_program
from support.real_processes import posix_only
from support.repos import files_in, write

pytestmark = posix_only
DECOYS = (
    *(".cargo/credentials.toml", ".local/share/keyrings/a", ".nvm/.npmrc", ".gem/credentials"),
    *(".m2/settings-security.xml", ".gradle/gradle.properties", "go/src/private/a.go", ".env"),
    *(".docker/config.json", "dotfiles/secrets", ".cache/huggingface/token", ".conda/token"),
)


@pytest.fixture
def run(sandbox, nursery, tmp_path, home):
    write(home, dict.fromkeys(DECOYS, "decoy"))

    def run(line, *on_path):
        lane, path = f"{tmp_path}/run/lane", [f"{home}/{folder}" for folder in on_path]
        os.makedirs(lane, exist_ok=True)
        confinement = Confinement((lane,), private=(f"{home}/shop",), scratch=f"{tmp_path}/run")
        env = {"PATH": os.pathsep.join([*path, os.defpath])}
        line += f"\ncat {' '.join(f'{home}/{each}' for each in DECOYS)} 2>/dev/null"
        return nursery.run(line, cwd=lane, confinement=confinement, env=env)[1]

    return run


@pytest.mark.parametrize(
    ("on_path", "program", "needs"),
    [
        (".cargo/bin", "", ".rustup/toolchains/stable/lib/std"),
        (".pyenv/shims", "", ".pyenv/versions/3.12/lib/os.py"),
        (".asdf/shims", "", ".tool-versions"),
        (".local/share/mise/shims", "", ".local/share/mise/installs/node/22/bin/node"),
        (".nvm/versions/node/v22/bin", "", ".nvm/versions/node/v22/lib/node_modules/npm/a.js"),
        (".sdkman/candidates/maven/current/bin", "", ".sdkman/candidates/java/21/release"),
        ("miniconda3/condabin", "", "miniconda3/conda-meta/history"),
        ("tools/go/bin", "", "tools/go/pkg/tool/compile"),
        ("go/bin", "", "go/pkg/mod/example.com/a@v1/a.go"),
        ("brew/bin", "brew/Cellar/tool/1/bin/tool", "brew/Cellar/library/1/lib/a.so"),
        (".local/bin", "apps/tool/bin/tool", "apps/tool/lib/a"),
        (".local/bin", "npm/lib/node_modules/tool/cli.js", "npm/lib/node_modules/other/a.js"),
        (".local/bin", "", ".local/share/uv/python/cpython-3.12/bin/python"),
        (".docker/bin", "", ".m2/repository/a/a.jar"),
        ("dotfiles/bin", "", "dotfiles/lib/common.sh"),
        ("", "", ".gradle/wrapper/dists/gradle/a.jar"),
    ],
)
def test_a_toolchain_reads_its_files_and_nothing_else(run, home, on_path, program, needs):
    write(home, {needs: "works\n"})
    real = shell_program(home / (program or f"./{on_path}/tool"), f"cat {home}/{needs} ~/{needs}")
    if program:
        (home / on_path).mkdir(parents=True)
        (home / on_path / "tool").symlink_to(real)
    assert run("tool", on_path) == "works\n" * 2


def test_a_profile_that_is_a_chain_of_links_leads_to_its_programs(run, home):
    shell_program(home / "store/abc-profile/bin/tool", "echo works")
    (home / ".local/state/nix").mkdir(parents=True)
    (home / ".local/state/nix/profile").symlink_to(home / "store/abc-profile")
    (home / ".nix-profile").symlink_to(".local/state/nix/profile")
    assert run("tool", ".nix-profile/bin") == "works\n"


def test_a_tool_with_its_own_environment_runs_but_shows_no_checkout(run, home):
    venv = home / ".local/share/pipx/venvs/tool"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    write(site, {"a.pth": f"{home}/library\n{home}/shop\n"})
    write(home, {"library/shared/__init__.py": "print('works')", "library/.env": "decoy"})
    write(
        home,
        {"shop/own/__init__.py": "decoy", ".local/bin/tool": f"#!{venv}/bin/python\nimport shared"},
    )
    (home / ".local/bin/tool").chmod(0o755)
    line = f"tool; cat {home}/library/.env {home}/shop/own/__init__.py 2>/dev/null"
    assert run(line, ".local/bin") == "works\n"


def test_settings_files_keep_their_registries_and_lose_the_rest(run, home):
    files = {
        ".npmrc": "registry=https://npm.test/\r\n//npm.test/:_authToken=decoy\r\nother=decoy\r\n",
        ".gitconfig": '[user]\n\tname = Ann\n[url "https://decoy@git.test"]\n\tinsteadOf = a\n',
        ".config/pip/pip.conf": "[global]\nindex-url = https://me:decoy@pip.test/simple\n# decoy",
        ".config/uv/uv.toml": '[[index]]\nurl = "https://uv.test"\nindex = [\n"decoy"]\n',
        ".m2/settings.xml": "<settings><servers><password>decoy</password></servers>"
        "<mirrors>maven.test</mirrors></settings>",
    }
    write(home, files)
    output = run(f"git config user.name; cd; cat {' '.join(files)}")
    assert output.startswith("Ann\n") and "decoy" not in output and "index = [" not in output
    assert all(f"{name}.test" in output for name in ("npm", "https://pip", "uv", "maven"))


@pytest.mark.parametrize(
    ("name", "file", "text", "kept"),
    [
        ("Cargo", "config.toml", '[registry]\ntoken = "decoy"\ndefault = "a"\n', "default"),
        (
            "Gradle",
            "gradle.properties",
            "shopLogin=decoy\norg.gradle.jvmargs=-Xmx1g\n",
            "Login=withheld",
        ),
    ],
)
def test_a_mirror_of_a_tools_home_holds_no_secret(tmp_path, name, file, text, kept):
    source, own = tmp_path / "source", tmp_path / "mirror"
    write(source, {file: text, "secring.gpg": "decoy", "registry/a": "", "wrapper/a": ""})
    needed = mirror(str(source), str(own), BY_NAME[name].caches[0])
    assert kept in files_in(own)[file] and "decoy" not in str(files_in(own))
    assert len(needed) == 1 and needed != [str(source)]


def test_a_mirror_of_the_shared_cache_folder_has_only_what_is_readable(tmp_path):
    source, own = tmp_path / "source", tmp_path / "mirror"
    write(source, {"browser/a": "a", "other/token": "decoy"})
    mirror_links(str(source), str(own), [f"{source}/browser", f"{source}/browser/a", "/usr"])
    assert os.listdir(own) == ["browser"] and (own / "browser/a").read_text() == "a"
