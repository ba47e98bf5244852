"""Fetches GitHub issues through `gh`, as the cells of the rows that they become."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any

from awayrun.errors import OperatorError
from awayrun.queue.sources import issue_cells
from awayrun.text.characters import one_line

FIELDS = "number,title,body,state,url"
MAX_ISSUES = 100
TIMEOUT_SECONDS = 120
MAX_COMPLAINT_CHARS = 500


def issue_rows(numbers: Sequence[int], labels: Sequence[str], folder: str) -> list[dict[str, str]]:
    """Return the named issues, and then the open ones that have all the labels, oldest first."""
    issues = [_open_issue(number, folder) for number in numbers]
    if labels:
        filters = [f"--label={label}" for label in labels]
        listed = _ask(["list", *filters, "--state=open", f"--limit={MAX_ISSUES + 1}"], folder)
        named = " and ".join(labels)
        if not listed:
            raise OperatorError(f"no open issue is labelled {named}")
        if len(listed) > MAX_ISSUES:
            raise OperatorError(
                f"over {MAX_ISSUES} open issues are labelled {named}; add a --label"
            )
        issues += sorted(listed, key=lambda issue: issue["number"])
    return [issue_cells(issue["number"], issue["title"], issue["body"] or "") for issue in issues]


def _open_issue(number: int, folder: str) -> Any:
    issue = _ask(["view", str(number)], folder)
    if issue.get("url", "").endswith(f"/pull/{number}"):
        raise OperatorError(f"#{number} is a pull request, not an issue")
    if issue.get("state", "OPEN").upper() != "OPEN":
        raise OperatorError(f"issue {number} is closed; reopen it with `gh issue reopen {number}`")
    return issue


def _ask(words: list[str], folder: str) -> Any:
    program = shutil.which("gh")
    if not program:
        raise OperatorError(
            "issues are read with `gh`; install GitHub's CLI, and run `gh auth login`"
        )
    try:
        done = subprocess.run(
            [program, "issue", *words, "--json", FIELDS],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise OperatorError(f"`gh` gave no answer in {TIMEOUT_SECONDS} s; try again") from None
    if done.returncode:
        complaint = one_line(done.stderr.decode(errors="replace"), MAX_COMPLAINT_CHARS)
        raise OperatorError(f"`gh issue {' '.join(words[:2])}` failed: {complaint}")
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise OperatorError("`gh` printed no JSON; unset GH_FORCE_TTY and CLICOLOR_FORCE") from None
