"""A registry on loopback for Go, Cargo, Maven and Gradle, filled from Debian's packages.

The tools download from it into their usual caches, and the sandbox cannot reach it. So a night
meets the same conditions as with the public registries, which the tests then do not need.
"""

import hashlib
import json
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from projects import sources, toolchains

MAVEN_SETTINGS = """<settings><mirrors><mirror>
  <id>mirror</id><mirrorOf>*</mirrorOf><url>{url}/maven</url>
</mirror></mirrors></settings>
"""
GRADLE_INIT = """allprojects {{
    repositories.configureEach {{ url = '{url}/maven'; allowInsecureProtocol = true }}
}}
"""
CARGO_CONFIG = """[source.crates-io]
replace-with = "mirror"

[source.mirror]
registry = "sparse+{url}/crates/"
"""
GO_ENV = "GOPROXY={url}/go\nGOSUMDB=off\n"
# By toolchain: the file in the user's home that points it at the mirror.
USER_SETTINGS = {
    "maven": (".m2/settings.xml", MAVEN_SETTINGS),
    "gradle": (".gradle/init.d/mirror.gradle", GRADLE_INIT),
    "rust": (".cargo/config.toml", CARGO_CONFIG),
    "go": (".config/go/env", GO_ENV),
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, project):
    """Serve what the project needs from a new folder, and yield the mirror's address."""
    folder.mkdir()
    handler = partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        (folder / "maven").symlink_to("/usr/share/maven-repo")
        if "gradle" in project.toolchains:
            (folder / "gradle-bin.zip").symlink_to(_gradle_distribution())
        for name, source in project.mirrored.items():
            name, version = name.split("@")
            if source.startswith("crate:"):
                _add_crate(folder / "crates", name, version, sources.unpacked(source), url)
            else:
                _add_go_module(folder / "go", name, version, sources.unpacked(source))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield url
        finally:
            server.shutdown()


def _add_go_module(proxy, name, version, files):
    folder = proxy / name / "@v"
    folder.mkdir(parents=True)
    (folder / "list").write_text(f"{version}\n")
    (folder / f"{version}.info").write_text(json.dumps({"Version": version}))
    manifest = files / "go.mod"
    text = manifest.read_text() if manifest.exists() else f"module {name}\n"
    (folder / f"{version}.mod").write_text(text)
    _zip(folder / f"{version}.zip", files, f"{name}@{version}")


def _add_crate(index, name, version, files, url):
    """Add a crate that has no dependencies, and a name of four letters or more."""
    data = (files.parent / "crate.tar.gz").read_bytes()
    entry = {"name": name, "vers": version, "deps": [], "features": {}, "yanked": False}
    entry["cksum"] = hashlib.sha256(data).hexdigest()
    for path, content in {
        "config.json": json.dumps({"dl": f"{url}/crates/files"}).encode(),
        f"{name[:2]}/{name[2:4]}/{name}": json.dumps(entry).encode(),
        f"files/{name}/{version}/download": data,
    }.items():
        (index / path).parent.mkdir(parents=True, exist_ok=True)
        (index / path).write_bytes(content)


def _gradle_distribution():
    """Return the archive that a project's `gradlew` downloads."""
    home = toolchains.install("gradle")[0].resolve().parents[1]
    folder = toolchains.cached(f"{home.name}-zip", lambda to: _zip(to / "bin.zip", home, home.name))
    return folder / "bin.zip"


def _zip(path, files, top):
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in [files, *sorted(files.rglob("*"))]:
            archive.write(file, f"{top}/{file.relative_to(files)}")
