"""Tells from an environment variable's name and value whether it looks like a secret."""

import re

# These are matched against the name's words, in upper case and joined by `_`.
_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|PASSCODE|CREDENTIAL|WEBHOOK|MNEMONIC)(?!IZER)"
    r"|(?:KEY|[A-Z\d]_PWD|(?<!BY)(?<!COM)PASS|COOKIE)S?\d*(?:_|$)"
    r"|(?:^|_)(?:O?AUTH|AUTHORIZATION|BEARER|CREDS?|DSN|HMAC|JWT|PAT|PIN|PSK|PW|SALT|SAS|T?OTP)(?:_|$)"
    r"|CONN(?:ECTION)?_?STR|^(?:BW|OP)_SESSION"
)
# Such a variable says where a secret is, or how it is used.
_ABOUT_A_SECRET = re.compile(
    r"(?:FILE|PATH|_DIR|_HOME|_SOCK|ASKPASS|_BACKEND|_PROVIDER|_TYPE|_METHOD|_ENABLED)$"
    r"|^GIT_CONFIG_KEY_"
)
_SECRET_VALUE = re.compile(
    r"://[^/\s:@]*:[^\s@]+@|://[^/\s:@]{16,}@"  # A URL with a password or a token.
    r"|-----BEGIN [A-Z ]*PRIVATE KEY|\beyJ[\w-]{8,}\.[\w-]{8,}\.|\b(?:AKIA|ASIA)[A-Z\d]{16}\b"
    r"|(?<![\w/.-])(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|pypi-|hf_|AIza)[\w-]{16,}"
    r"|hooks\.slack\.com/|/api/webhooks/"
    r"|(?i:\b(?:bearer|basic) [\w.+/=-]{16,}"
    r"""|(?:password|passwd|\bpwd|secret|token|(?:api|access|account)[-_]?key|\bsig)"?"""
    r"""(?:=|": ?)["']?[^\s"';&]{4,})"""
)
_RANDOM_VALUE = re.compile(r"(?!/[a-z]+/)[\w+/=.:-]*")
_RANDOM_RUN = re.compile(r"[A-Za-z\d+]{20,}")
_NAMES_AN_ID = re.compile(r"(?:SHA\d*|COMMIT|HASH|REV|REVISION|_U?U?ID|VERSION|DIGEST|SUM)$")
_SWITCH = re.compile(r"(?i)\s*(?:|0|1|true|false|yes|no|on|off|none)\s*")


def looks_secret(name: str, value: str) -> bool:
    """Return whether the name says that the value is a secret, or the value has the look of one."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).upper()
    if _SWITCH.fullmatch(value) or (words.endswith("TOKENS") and value.isdigit()):
        return False
    if _SECRET_VALUE.search(value):
        return True
    if _ABOUT_A_SECRET.search(words):
        return False
    return bool(_SECRET_NAME.search(words)) or (
        not _NAMES_AN_ID.search(words) and _is_random(value)
    )


def _is_random(value: str) -> bool:
    runs = _RANDOM_RUN.findall(value) if _RANDOM_VALUE.fullmatch(value) else []
    return any(len(re.findall(r"\d+", run)) > 1 and not run.isdigit() for run in runs)
