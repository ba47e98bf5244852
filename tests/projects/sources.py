"""Downloads and unpacks a project's source. A source is written as `registry:name=version`.

| Registry | Gives |
|---|---|
| `pypi` | The source distribution |
| `npm` | The package's tarball |
| `debian` | The upstream tarball of a source package of Debian 12 |
| `crate` | The crate in one of Debian 12's `librust-*-dev` packages |
| `git` | A commit of a clone on this machine, as `git:/path/to/clone=HASH` |
"""

import re
import shutil
import ssl
import urllib.parse
import urllib.request

from projects import toolchains
from projects.toolchains import cached, run

DEBIAN = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian"
DOWNLOAD_SECONDS = 180


def unpacked(source):
    """Return the cache's folder that holds the source's files."""
    registry, name, version = re.fullmatch(r"(\w+):(.+)=(.+)", source).groups()
    downloads = {"pypi": _pypi, "npm": _npm, "debian": _debian, "crate": _crate, "git": _git}

    def fill(folder):
        (folder / "files").mkdir()
        archive = downloads[registry](name, version, folder)
        run("tar", "xf", archive, "--strip-components=1", "--no-same-owner", "-C", folder / "files")

    return cached(source, fill) / "files"


def _pypi(name, version, folder):
    # `pip download` would run the project's build back end, as root if the tests are.
    index = f"https://pypi.org/simple/{name}/"
    link = re.search(rf'href="([^"#]*-{re.escape(version)}\.tar\.gz)', _get(index).decode())
    assert link, f"PyPI has no source distribution of {name} {version}"
    (folder / "source.tar.gz").write_bytes(_get(urllib.parse.urljoin(index, link[1])))
    return folder / "source.tar.gz"


def _get(url):
    trust = ssl.create_default_context(cafile=toolchains.CERTIFICATES.get("SSL_CERT_FILE"))
    with urllib.request.urlopen(url, timeout=DOWNLOAD_SECONDS, context=trust) as response:
        return response.read()


def _npm(name, version, folder):
    toolchains.install("node")
    run("npm", "pack", f"{name}@{version}", cwd=folder)
    return next(folder.glob("*.tgz"))


def _debian(name, version, folder):
    run(*_apt_get(), "source", "--tar-only", f"{name}={version}", cwd=folder)
    return next(folder.glob("*.orig.tar.?z"))


def _crate(name, version, folder):
    run(*_apt_get(), "download", f"librust-{name.replace('_', '-')}-dev={version}", cwd=folder)
    run("dpkg", "--extract", next(folder.glob("*.deb")), folder / "package")
    (crate,) = (folder / "package/usr/share/cargo/registry").iterdir()
    shutil.rmtree(crate / "debian", ignore_errors=True)
    run("tar", "czf", folder / "crate.tar.gz", "--exclude=.cargo*", "-C", crate.parent, crate.name)
    return folder / "crate.tar.gz"


def _git(clone, commit, folder):
    run("git", "-C", clone, "archive", "--prefix=top/", "-o", folder / "source.tar", commit)
    return folder / "source.tar"


def _apt_get():
    """Return an `apt-get` with package lists of its own, so that the system's stay as they are."""

    def fill(folder):
        (folder / "lists/partial").mkdir(parents=True)
        lines = [f"{kind} {DEBIAN} bookworm main\n" for kind in ("deb", "deb-src")]
        (folder / "sources.list").write_text("".join(lines))
        (folder / "apt.conf").write_text(
            f'Dir::Etc::sourcelist "{folder}/sources.list"; Dir::Etc::sourceparts "-";\n'
            f'Dir::State::lists "{folder}/lists"; Dir::Cache "{folder}";\n'
        )
        run("apt-get", "-c", folder / "apt.conf", "update")

    return "apt-get", "-c", cached("bookworm", fill) / "apt.conf"
