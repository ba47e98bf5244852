"""Small programs that tests run, or put in the place of real ones."""

import os
import subprocess
import sys


def python_program(path, source, *options):
    """The program's path. On Windows that is a `.cmd` shim, like the one npm makes for claude."""
    command = " ".join([sys.executable, *options])
    if sys.platform == "win32":
        path.with_suffix(".py").write_text(source, "utf-8")
        path = path.with_suffix(".cmd")
        path.write_text(f'@"{sys.executable}" {" ".join(options)} "%~dp0{path.stem}.py" %*\n')
    else:
        path.write_text(f"#!{command}\n{source}", "utf-8")
        path.chmod(0o755)
    return path


def shell_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n", "utf-8")
    path.chmod(0o755)
    return path


def put_on_path(monkeypatch, folder, name, body):
    shell_program(folder / name, body)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def modules_loaded_by(code):
    """In a new interpreter, beyond those that it starts with."""
    script = f"import sys; _old = {{*sys.modules}}; {code}; print(*{{*sys.modules}} - _old)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
