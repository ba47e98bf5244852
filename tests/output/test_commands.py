"""What the reader learns from the agent's Bash commands."""

import pytest

from awayrun.engines.claude.reader import OutputReader
from support.output import assistant, stream, tool_use

REFUSAL = '\x1b[31mconnection to server at "localhost", port 5432 failed: \x1b[0mConnection refused'


def answer(text):
    block = {"tool_use_id": "t1", "type": "tool_result", "content": f"Exit code 1\n{text}\n"}
    return {"type": "user", "message": {"content": [block]}}


def facts_of(*events, chunk=1000):
    reader, data = OutputReader(), stream(*events).encode()
    for start in range(0, len(data), chunk):
        reader.feed(data[start : start + chunk])
    return reader.facts


@pytest.mark.parametrize("chunk", [1, 7, 1000])
@pytest.mark.parametrize("line", ["pytest | tail", "cd a\npytest", "git fetch", "echo $(psql)"])
def test_a_commands_refused_connection_is_kept(line, chunk):
    facts = facts_of(assistant(tool_use("Bash", command=line)), answer(REFUSAL), chunk=chunk)
    assert facts.refused == ["localhost:5432"]


@pytest.mark.parametrize(
    "call",
    [
        tool_use("Read", file_path="old.log"),
        tool_use("Bash", command="cd docs && grep -r 'failed|refused' . 2>&1 | head"),
        tool_use("Bash", command="git log -p"),
    ],
)
def test_text_that_was_only_read_is_not_a_refusal(call):
    assert facts_of(assistant(call), answer(REFUSAL)).refused == []


def test_a_command_is_awaited_until_its_result():
    call = assistant(tool_use("Bash", command="make"))
    assert facts_of(call).awaits_command
    assert not facts_of(call, answer("")).awaits_command
