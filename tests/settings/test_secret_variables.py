"""Which variables look like secrets. All the values are decoys."""

import pytest

from awayrun.text.secret_variables import looks_secret

NAMES = """GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD DB_PASS SSHPASS
STRIPE_KEY OPENAI_APIKEY npm_config__authToken SENTRY_DSN AZURE_DEVOPS_PAT SLACK_WEBHOOK_URL
BW_SESSION DOCKER_AUTH_CONFIG SECRET_KEY_BASE GPG_PASSPHRASE myApiKey SERVICE_CREDS API_KEY2
AZURE_STORAGE_CONNECTION_STRING CLAUDE_CODE_OAUTH_TOKEN"""
VALUES = [
    "postgres://app:decoy@db.example/app",
    "redis://:decoy@cache.example",
    "https://decoydecoydecoydecoy@git.example/x",
    "Server=db;Password=decoy;",
    "-Xmx1g -Dhttp.proxyPassword=decoy",
    '{"client_secret": "decoy"}',
    "Authorization: Bearer decoydecoydecoydecoy",
    "ghp" + "_decoydecoydecoydecoy",
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
    "d3c0yD3c0yd3c0yD3c0yd3c0y",
]
HARMLESS = {
    "PWD": "/home/ann/keys",
    "OLDPWD": "/home/ann",
    "PATH": "/nix/store/9b2cd3c0yd3c0yd3c0yd3c0yd3c0y1aa-go/bin:/usr/bin",
    "GOROOT": "/nix/store/9b2cd3c0yd3c0yd3c0yd3c0yd3c0y1aa-go",
    "DATABASE_URL": "postgres://app@localhost:5432/test",
    "GIT_AUTHOR_NAME": "Ann",
    "GIT_COMMIT": "9b2cd3c0ad3c0ad3c0ad3c0ad3c0a1aa9b2cd3c0",
    "TOKENIZERS_PARALLELISM": "4",
    "MAX_THINKING_TOKENS": "8000",
    "SSH_AUTH_SOCK": "/tmp/ssh-x/agent.1",
    "PASSWORD_STORE_DIR": "/home/ann/store",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
    "XDG_SESSION_TYPE": "wayland",
    "GOPRIVATE": "example.com/*",
    "SKIP_AUTH": "true",
    "EMPTY_TOKEN": "",
    "LS_COLORS": "rs=0:di=01;34:ln=01;36",
}


@pytest.mark.parametrize("name", NAMES.split())
def test_a_name_can_tell(name):
    assert looks_secret(name, "decoy")


@pytest.mark.parametrize("value", VALUES)
def test_a_value_can_tell(value):
    assert looks_secret("SETTING", value)


@pytest.mark.parametrize("name", HARMLESS)
def test_ordinary_variables_are_no_secrets(name):
    assert not looks_secret(name, HARMLESS[name])
