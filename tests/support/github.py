"""Stands in for the few parts of GitHub's API that `gh` needs for pull requests.

`gh` speaks plain HTTP to the host github.localhost, and this server is set as its proxy.
"""

import json
import re
from http.server import BaseHTTPRequestHandler

HOST = "github.localhost"
REPOSITORY = {
    "id": "R1",
    "name": "shop",
    "owner": {"login": "acme"},
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}


class GitHub(BaseHTTPRequestHandler):
    """The server's `seen` is its list of pull requests."""

    def do_POST(self):
        request, pulls = self._read(), self.server.seen
        name, values = (
            re.search(r"(?:query|mutation) (\w+)", request["query"])[1],
            request["variables"],
        )
        if name == "PullRequestCreate":
            url = f"http://{HOST}/acme/shop/pull/{len(pulls) + 1}"
            pulls.append(values["input"] | {"number": len(pulls) + 1, "url": url, "state": "OPEN"})
            return self._answer({"data": {"createPullRequest": {"pullRequest": pulls[-1]}}})
        head = values.get("headBranch") or values.get("headRefName")
        found = [pull for pull in pulls if (pull["headRefName"], pull["state"]) == (head, "OPEN")]
        listed = {"totalCount": len(found), "nodes": found, "pageInfo": {"hasNextPage": False}}
        repository = REPOSITORY | {"pullRequests": listed}
        return self._answer(
            {"data": {"repo_000" if "repo_000" in request["query"] else "repository": repository}}
        )

    def do_PATCH(self):
        fields = self._read()
        pull = self.server.seen[int(self.path.partition("/repos/acme/shop/pulls/")[2]) - 1]
        pull["body"] = fields.get("body", pull["body"])
        pull["baseRefName"] = fields.get("base", pull["baseRefName"])
        pull["state"] = fields.get("state", "open").upper()
        self._answer({})

    def _read(self):
        if not self.headers["Transfer-Encoding"]:
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return json.loads(data)

    def _answer(self, value):
        self.send_response(200 if "decoy" in self.headers.get("Authorization", "") else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
