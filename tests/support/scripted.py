"""A night on real git and real checks, whose agents are shell scripts."""

import json

from support.programs import python_program
from support.repos import commit

# For the prompt "# work Q-01" it runs the script of that name in `agents.json`. What the script
# prints is added to the answer. The prompts are logged as the operator's own stub logs them.
STUB = """
import json, os, re, subprocess, sys
from pathlib import Path
if sys.argv[1] == "--version":
    sys.exit(print("2.1.358 (Claude Code)"))
if "auth" in sys.argv and "status" in sys.argv:
    sys.exit(print(json.dumps({"loggedIn": True, "authMethod": "claude.ai"})))
home, prompt = Path(os.path.expanduser("~")), sys.stdin.buffer.read().decode()
with (home / "launches").open("a") as log:
    print(json.dumps({"prompt": prompt}), file=log)
script = json.loads((home / "agents.json").read_text()).get(prompt.partition("\\n")[0][2:], "")
said = subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, check=True).stdout
answer = {"status": "done", "summary": "Did it.", "verdict": "approve", **json.loads(said or "{}")}
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "",
                  "total_cost_usd": 0.25, "structured_output": answer}))
"""


def answering(**fields):
    """Return a line of a script that gives these fields of the answer."""
    return f"\ncat <<'ANSWER'\n{json.dumps(fields)}\nANSWER\n"


def script_night(operator, files, rows, **agents):
    """Commit the files and queue the rows, each a check and the script of its agent.

    `agents` holds further scripts, such as `review_Q_01`.
    """
    operator.claude = python_program(operator.home / "scripted-claude", STUB)
    if files:
        commit(operator.repo, files)
    scripts = {f"work Q-{number:02d}": script for number, (_, script) in enumerate(rows, 1)}
    scripts |= {name.replace("_", " ", 1).replace("_", "-"): text for name, text in agents.items()}
    (operator.home / "agents.json").write_text(json.dumps(scripts))
    operator.write_queue(*(("Do it", check.replace("|", "\\|"), "") for check, _ in rows))


def play(operator, files, rows, *options, env=None, **agents):
    """Work the night, and return what it printed."""
    script_night(operator, files, rows, **agents)
    return operator.away("run", *operator.options(*options), **(env or {}))


def journal(operator, *events):
    lines = (operator.scratch() / "journal.jsonl").read_text().splitlines()
    return [line for line in map(json.loads, lines) if line["event"] in events]


def standings(operator):
    """Return each row's last standing."""
    lines = journal(operator, "settled", "demoted")
    return {line["row"]: line.get("result") or line["standing"] for line in lines}


def prompts(operator, title):
    return [
        each["prompt"] for each in operator.launches() if each["prompt"].startswith(f"# {title}")
    ]
