"""Finding and masking secrets. Each is made up, and put together here so that no scanner trips."""

import base64

import pytest

from awayrun.text.secrets import MASK, Secrets

BODY = "Zk3vQ9xLm2Rt7Yw5Hc8Ns4Jd6Bp1Ge0UaKi7"
KEY = "-----BEGIN RSA %s KEY-----\n" + BODY + "\n" + BODY[::-1] + "\n-----END RSA PRIVATE KEY-----"
KEY %= "PRIVATE"


@pytest.mark.parametrize(
    "secret",
    [
        f"ghp_{BODY}",
        f"sk_live_{BODY}",
        f"sk-ant-oat01-{BODY}-{BODY}",
        f"glpat-{BODY[:9]}-{BODY[9:20]}",
        "AKIA" + BODY[:16].upper(),
        "xoxb-" + "4471-9920-" + BODY[:12].lower(),
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    ],
)
@pytest.mark.parametrize("around", ["TOKEN=%s\n", '{"a": "one\\n%s"}', "https://%s@host/"])
def test_a_token_is_masked_whole(secret, around):
    assert Secrets({}).mask(around % secret) == around % MASK


@pytest.mark.parametrize("key", [KEY, KEY.replace("\n", "\r\n"), KEY.replace("\n", "\\n")])
def test_no_line_of_a_private_key_is_left(key):
    masked = Secrets({}).mask(f"before {key} after")
    assert (BODY in masked, BODY[::-1] in masked, masked.endswith(" after")) == (False, False, True)


@pytest.mark.parametrize(
    "text",
    [
        f'if line.startswith("{KEY.splitlines()[0]}"):\n    return parse(line)',
        f"integrity sha512-{BODY}AKIA{BODY[:16].upper()}{BODY}==",
        "commit 9e3779b97f4a7c15f39cc0605cedc8341082276b",
        "connecting to postgres as shop in development",
    ],
)
def test_ordinary_text_stays(text):
    secrets = Secrets({"DB_PASSWORD": "postgres", "HOME": "development"}, ["SECRET=development"])
    assert secrets.mask(text) == text


@pytest.mark.parametrize(
    ("variables", "file"),
    [
        ({"COURIER_TOKEN": "decoy/value-42"}, ""),
        ({"DATABASE_URL": "postgres://shop:decoy/value-42@db/shop"}, ""),
        ({}, "PORT=1\r\nexport COURIER_KEY='decoy/value-42' # Ours.\r\n"),
        ({}, '{"client_secret": "decoy/value-42"}'),
        ({}, "db:\n  password: decoy/value-42\n"),
    ],
)
def test_a_known_value_is_masked_in_the_forms_that_programs_print(variables, file):
    encoded = base64.b64encode(b"decoy/value-42").decode()
    masked = Secrets(variables, [file]).mask(
        f"a decoy/value-42 b decoy%2Fvalue-42 c {encoded[:16]}"
    )
    assert masked == f"a {MASK} b {MASK} c {MASK}"
