"""`away add --issue` and `--label`, through the real `gh` and a stand-in for GitHub."""

import json
import os
import shutil
from http.server import BaseHTTPRequestHandler

import pytest

from awayrun.commands.main import main
from support.queues import parse
from support.repos import git, make_checkout
from support.servers import listening

GH = shutil.which("gh")
pytestmark = pytest.mark.skipif(not GH, reason="needs gh")


def issue(number, title, state="OPEN", kind="issues", labels=()):
    url = f"http://github.localhost/me/shop/{kind}/{number}"
    typename = "Issue" if kind == "issues" else "PullRequest"
    fields = {"number": number, "title": title, "state": state, "url": url, "labels_": labels}
    return fields | {"body": "Steps:\r\n1. Buy\r\n\r\nVerify: `make x`", "__typename": typename}


ISSUES = [
    issue(9, "Crash on empty cart", labels=["night"]),
    issue(7, "Totals are off; check: `make y`", labels=["night"]),
    issue(5, "Old", state="CLOSED"),
    issue(4, "A patch", kind="pull"),
]


class GitHub(BaseHTTPRequestHandler):
    def do_POST(self):
        variables = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["variables"]
        repository = {"hasIssuesEnabled": True}
        answer = {"data": {"repository": repository}}
        if "number" in variables:
            repository["issue"] = next(
                (i for i in ISSUES if i["number"] == variables["number"]), None
            )
            if not repository["issue"]:
                answer["errors"] = [{"message": "Could not resolve to an issue"}]
        else:
            asked = variables.get("query", "")
            nodes = [i for i in ISSUES if any(f"label:{name}" in asked for name in i["labels_"])]
            answer["data"]["search"] = {"issueCount": len(nodes), "nodes": nodes, "pageInfo": {}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def repo(tmp_path, monkeypatch):
    folder = make_checkout(tmp_path / "shop", {"README.md": "A shop.\n"})
    git(folder, "remote", "add", "origin", "http://github.localhost/me/shop.git")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{os.path.dirname(GH)}")
    with listening(GitHub) as server:
        # `gh` speaks plain HTTP to this host, and the proxy variables send that to the stand-in.
        proxy = f"http://127.0.0.1:{server.port}"
        variables = {
            "GH_HOST": "github.localhost",
            "GH_TOKEN": "decoy",
            "GH_NO_UPDATE_NOTIFIER": "1",
        }
        for name, value in (variables | {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}).items():
            monkeypatch.setenv(name, value)
        yield folder


def rows(repo):
    return parse((repo / "queue.md").read_bytes()).rows


def test_an_issue_is_a_row_whose_check_is_the_operators(repo):
    assert main(["add", "--issue", "7"]) == 0
    assert main(["add", "--issue", "#9", "--check", "make test"]) == 0
    first, second = rows(repo)
    assert (first.source, first.check, second.check) == ("github-issue:7", "", "make test")
    assert second.item == "Issue 9: “Crash on empty cart”"
    assert second.details == "Crash on empty cart\n\nSteps:\n1. Buy\n\nVerify: `make x`"


def test_a_label_adds_each_of_its_issues_once_and_the_oldest_first(repo, capsys):
    assert main(["add", "--label", "night"]) == 0
    assert main(["add", "--label", "night", "--issue", "9"]) == 0
    assert [row.source for row in rows(repo)] == ["github-issue:7", "github-issue:9"]
    assert "Issue 7 is in the queue already, as Q-01" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--issue", "7", "--issue", "5"], "issue 5 is closed"),
        (["--issue", "4"], "pull request"),
        (["--issue", "99"], "Could not resolve"),
        (["--label", "day"], "no open issue is labelled day"),
        (["Sow", "--issue", "7"], "give one of"),
    ],
)
def test_what_cannot_be_worked_is_refused(repo, capsys, words, cause):
    assert main(["add", *words]) == 1
    assert cause in capsys.readouterr().err
    assert not (repo / "queue.md").exists()
