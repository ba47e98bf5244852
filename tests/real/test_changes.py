"""How `awaysim record` compares two recordings."""

import json

from awaysim.api.recording import cases, changed_conclusions, changed_shape
from support.checkout import RECORDINGS, cli_recording

LIMITED = cli_recording("limit-5h-stream")


def reworded(*pairs):
    stdout = LIMITED["stdout"]
    for old, new in pairs:
        assert old in stdout
        stdout = stdout.replace(old, new)
    return LIMITED | {"stdout": stdout}


def test_each_case_has_its_recording():
    assert set(cases(0, "")) <= {path.stem for path in RECORDINGS.iterdir()}


def test_ids_and_times_are_no_change():
    session = json.loads(LIMITED["stdout"].splitlines()[0])["session_id"]
    reset = LIMITED["expect"]["resets_at"]
    new = reworded((session, session[::-1]), ("2pm", "3pm"), (str(reset), str(reset + 3600)))
    new["expect"] = {"resets_at": reset + 3600}
    assert changed_shape(LIMITED, new) == changed_conclusions(LIMITED, new) == []


def test_a_renamed_field_is_a_change_of_shape():
    new = reworded(('"num_turns"', '"turns"'))
    assert changed_shape(LIMITED, new) == [
        "- result/success.num_turns: number",
        "+ result/success.turns: number",
    ]
    assert changed_conclusions(LIMITED, new) == []


def test_a_lost_fact_is_a_change_of_reading():
    new = reworded(('"unifiedWindows"', '"quota"'))
    assert changed_conclusions(LIMITED, new) == ["windows: ['five_hour', 'seven_day'] -> []"]
