"""What a task keeps of the operator's environment, and what it must never keep."""

import os
import re
from collections.abc import Mapping

from awayrun.errors import OperatorError
from awayrun.ports.scheduler import Task

IDENTITY = ("HOME", "USER", "LOGNAME", "USERPROFILE", "SHELL", "LANG", "LC_ALL", "TZ")
DESKTOP = ("XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
CLAUDE = ("CLAUDE_CONFIG_DIR", "ANTHROPIC_BASE_URL")
KEPT = (*IDENTITY, *DESKTOP, *PROXIES, *CERTIFICATES, *CLAUDE)

SECRET_NAME = r"(?:[A-Z0-9]+_)*(?:API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)"
# An Anthropic credential, a password in a URL, or a secret assigned on a command line.
SECRET_TEXT = rf"\bsk-ant-\w|://[^/\s:@]*:[^/\s@$]+@|\b{SECRET_NAME}=[\"']?[\w-]"


def task_environment(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    kept = {
        name: environ[name]
        for name in KEPT
        if name in environ and not re.search(SECRET_TEXT, environ[name])
    }
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    kept["PATH"] = os.pathsep.join(dict.fromkeys(filter(os.path.isabs, folders)))
    return kept


def refuse_secrets(task: Task) -> None:
    places = [
        f"the variable {name}"
        for name, value in task.env.items()
        if re.fullmatch(SECRET_NAME, name) or re.search(SECRET_TEXT, value)
    ]
    places += ["the command" for word in task.argv if re.search(SECRET_TEXT, word)]
    if places:
        raise OperatorError(
            f"{places[0]} holds what looks like a secret, and a task is stored as plain text; "
            "have a script read the secret from a private file, and schedule that script"
        )
