"""Opens, updates and closes the pull requests for pushed branches, through GitHub's `gh`."""

import json
import re
import shutil
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from awayrun.errors import OperatorError
from awayrun.git.as_user import run_as_user
from awayrun.git.remotes import Remotes
from awayrun.morning.night import NightOnDisk
from awayrun.morning.pushing import Proposal, Pushed
from awayrun.report import details
from awayrun.report.contents import Report
from awayrun.report.morning import code, text
from awayrun.report.rows import RowSummary
from awayrun.report.wording import counted, plain

# An update replaces only what stands between these, so whatever people add around them stays.
OPENING, CLOSING = "<!-- awayrun -->", "<!-- /awayrun -->"
CLOSES = re.compile(r"^Closes (?:[\w.-]+/[\w.-]+)?#\d+$", re.MULTILINE)
MAX_TITLE_CHARS = 200
MAX_TASK_CHARS = 300
MAX_ROWS_CHARS = 50_000  # GitHub takes 65,536 characters in all.
MAX_FILES_NAMED = 10


def announce(night: NightOnDisk, pushed: Pushed, is_draft: bool) -> Iterator[str]:
    """Bring the pull requests into line with the branches, and yield lines for the operator."""
    remotes, report = pushed.remotes, night.report()
    if not pushed.proposals:
        yield f"There is no work that {remotes.target}/{remotes.base} lacks."
    for each in pushed.proposals:
        commits = counted(len(each.copies), "commit")
        if each.branch in pushed.changed:
            yield f"Pushed {commits} to {each.branch} on {remotes.push_to}, to go into {each.into}."
        else:
            yield f"{each.branch} on {remotes.push_to} is up to date."
    waiting, github = list(pushed.proposals), GitHub(night.armed.checkout, remotes)
    try:
        while waiting:
            proposal = waiting[0]
            title, body = _title(report, proposal), description(report, proposal)
            yield github.open_or_update(proposal, title, body, is_draft)
            del waiting[0]
        # Closing comes last, when no pull request is stacked on these any more.
        for branch in pushed.withdrawn:
            yield from github.close(branch)
    except OperatorError:
        yield from (f"To open a pull request: {address(remotes, each)}" for each in waiting)
        site = remotes.site(remotes.target)
        if github.program and site and "github" in site.host:
            raise


def address(remotes: Remotes, proposal: Proposal) -> str:
    """Return the page on which to open a pull request, as far as the remote's site is known."""
    site, (branch, into, _) = remotes.site(remotes.target), proposal
    if site and "github" in site.host:
        span = quote(f"{_into(remotes, proposal)}...{_head(remotes, branch)}", safe="/:")
        return f"{site.address}/compare/{span}?expand=1"
    if (site := remotes.site(remotes.push_to)) and "gitlab" in site.host:
        fields = {"merge_request[source_branch]": branch, "merge_request[target_branch]": into}
        return f"{site.address}/-/merge_requests/new?{urlencode(fields)}"
    return f"{site.address if site else remotes.url(remotes.push_to)}, from {branch} into {into}"


def _fork_owner(remotes: Remotes) -> str:
    site = remotes.site(remotes.push_to)
    return site.path.partition("/")[0] if site and site != remotes.site(remotes.target) else ""


def _head(remotes: Remotes, branch: str) -> str:
    return f"{owner}:{branch}" if (owner := _fork_owner(remotes)) else branch


def _into(remotes: Remotes, proposal: Proposal) -> str:
    """Return a pull request's base. That cannot be a fork's branch, so nothing stacks on those."""
    return remotes.base if _fork_owner(remotes) else proposal.into


class GitHub:
    def __init__(self, checkout: str, remotes: Remotes) -> None:
        self._checkout, self._remotes = checkout, remotes
        self.program = shutil.which("gh")
        site = remotes.site(remotes.target)
        # Among several remotes, gh would choose by their names.
        is_unclear = len(remotes.names) > 1
        self._variables = {"GH_REPO": f"{site.host}/{site.path}"} if site and is_unclear else {}

    def open_or_update(self, proposal: Proposal, title: str, body: str, is_draft: bool) -> str:
        into = _into(self._remotes, proposal)
        if found := self._find(proposal.branch):
            before, _, rest = found["body"].partition(OPENING)
            body = f"{before}{body}{rest.partition(CLOSING)[2]}" if rest else f"{before}\n\n{body}"
            self._change(found, body=body.strip(), base=into)
            return f"Updated {found['url']}"
        head = _head(self._remotes, proposal.branch)
        options = (f"--head={head}", f"--base={into}", f"--title={title}", "--body-file=-")
        printed = self._run("pr", "create", *options, *(["--draft"] * is_draft), stdin=body)
        return f"Opened {printed.strip()}"

    def close(self, branch: str) -> Iterator[str]:
        if found := self._find(branch):
            self._change(found, state="closed")
            yield f"Closed {found['url']}, since its work was taken back."

    def _find(self, branch: str) -> dict[str, Any] | None:
        """Return our open pull request for the branch. Other forks may use the same name."""
        fields = "--json=number,url,body,isCrossRepository,headRepositoryOwner"
        listed = self._run("pr", "list", f"--head={branch}", "--state=open", fields)
        owner = _fork_owner(self._remotes).lower()
        for found in json.loads(listed or "[]"):
            is_forked = found.get("isCrossRepository")
            if (found["headRepositoryOwner"]["login"].lower() if is_forked else "") == owner:
                return dict(found)
        return None

    def _change(self, found: dict[str, Any], **fields: str) -> None:
        # In older releases, `gh pr edit` asks for a field that GitHub has since removed.
        _, _, host, owner, name, *_ = found["url"].split("/")
        path = f"repos/{owner}/{name}/pulls/{found['number']}"
        options = ("--method=PATCH", f"--hostname={host}", "--input=-", "--silent")
        self._run("api", path, *options, stdin=json.dumps(fields))

    def _run(self, *arguments: str, stdin: str = "") -> str:
        if not self.program:
            raise OperatorError("gh is not installed")
        command, data = (self.program, *arguments), stdin.encode(errors="replace")
        answer = run_as_user(self._checkout, *command, stdin=data, variables=self._variables)
        if answer.code:
            raise OperatorError(f"the work is pushed, but gh failed: {answer.complaint}")
        return answer.output.decode(errors="replace")


def _title(report: Report, proposal: Proposal) -> str:
    first, *others = proposal.copies
    more = f" (and {counted(len(others), 'more commit')})" if others else ""
    return plain(first.subject, MAX_TITLE_CHARS) + more


def description(report: Report, proposal: Proposal) -> str:
    """Return Markdown with each row's standing and proof, and the issues that the rows close."""
    lines, size, by_id = [], 0, report.by_id
    for number, (change, _, subject) in enumerate(proposal.copies):
        if size > MAX_ROWS_CHARS:
            lines.append(f"- and {counted(len(proposal.copies) - number, 'more commit')}")
            break
        rows = [by_id[row] for row in change.rows if row in by_id and not change.reverts]
        more = [line for row in rows for line in _row_lines(row)]
        lines += more or [f"- **{text(change.name)}**: {text(subject)}"]
        size += sum(map(len, more))
    # Only the trailers count, since an agent's summary above them could name any issue.
    trailers = (
        commit.message.rpartition("\n\n")[2]
        for copy in proposal.copies
        for commit in copy.change.commits
        if commit.message in copy.change.message
    )
    closes = dict.fromkeys(line for block in trailers for line in CLOSES.findall(block))
    heading = f"Made by an agent in night {text(report.name)} of awayrun."
    blocks = (OPENING, heading, "\n".join(lines), "\n".join(closes), CLOSING)
    return "\n\n".join(filter(None, blocks))


def _row_lines(summary: RowSummary) -> Iterator[str]:
    goal = text(plain(summary.goal, MAX_TASK_CHARS))
    yield f"- **{text(summary.row.id)}, {summary.standing}**: {goal}"
    if summary.row.check:
        yield f"  - Check: {code(summary.row.check)}"
    for label, words in (*details.landing(summary, MAX_FILES_NAMED), *details.doubts(summary)):
        yield f"  - {label}: {text(words)}"
    for warning in filter(None, (summary.demotion, *summary.warnings)):
        yield f"  - Note: {text(warning)}"
