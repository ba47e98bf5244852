"""The table of ecosystems. Supporting another one means adding one entry to `ECOSYSTEMS`.

Commands are shell lines that run in the project's folder. `{name}` in a command stands for one of
the values that `detection.py` works out, such as `{python_tests}`. `{install}` starts
`system/install.py`, which has the steps that no package manager offers.

A file pattern is a glob from the project's folder. `glob::regex` also requires that the file's
text holds the regular expression.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

Variables = Mapping[str, str | None]  # None removes a variable.
NONE: Variables = MappingProxyType({})
URL_HOST = r"https?://(?:[^/\s@]*@)?([\w.-]+(?::\d+)?)"


class Cache(NamedTuple):
    """A cache of the user's. Sandboxed commands get a private, writable mirror of it."""

    # These point the tool at the mirror, which is `$MIRROR`. `$NAME` is the user's own variable.
    variables: Mapping[str, str]
    # A command that prints the cache's folder, or the folder as `$VARIABLE:-~/default`. Without
    # one, the mirror starts empty.
    location: str = ""
    # Globs for entries that the tool never changes in place. They are linked, not copied.
    linked: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    # The same as `linked`, for a tool that follows a link to a file but not one to a folder.
    linked_files: tuple[str, ...] = ()
    # Such a cache holds only compiled code. It is never restored, and checks have their own.
    is_build: bool = False


class Registry(NamedTuple):
    """Where to read which hosts the user's package manager downloads from."""

    source: str  # A command that prints them, or `file:GLOB` for files that name them.
    host: str = URL_HOST


class Ecosystem(NamedTuple):
    name: str
    language: str  # A folder gets the first matching entry of each language.
    marks: tuple[str, ...]  # Any one of these file patterns makes a folder such a project.
    program: str  # It must be on PATH.
    setup: tuple[str, ...] = ()  # A command that starts with "-" may fail, as in a Makefile.
    suite: str = ""
    tests: tuple[str, ...] = ()  # There is a suite only if one of these file patterns matches.
    manifests: tuple[str, ...] = ()  # A change to a file of such a name repeats the set-up.
    # A folder inside a project of the same language is a project of its own if it has one of these.
    locks: tuple[str, ...] = ()
    # It brings the lock file in line with an edited manifest, and leaves one that is so already.
    relock: str = ""
    # These run once at arming and may fail. They fetch what a later offline set-up will need.
    prefetch: tuple[str, ...] = ()
    programs_in: str = ""  # The folder of the project's own programs, which goes on PATH.
    variables: Variables = NONE  # For every command in a lane.
    offline: Variables = NONE  # For sandboxed commands that cannot reach the registries.
    caches: tuple[Cache, ...] = ()
    registries: tuple[Registry, ...] = ()
    # The user's variables that match this are kept for a night that a scheduler starts.
    toolchain: str = ""


# On Linux, every project gets this. Known downloads of the user's, such as browsers, are readable
# in it, and any other tool starts a cache of its own.
HOME_CACHE = Cache({"XDG_CACHE_HOME": "$MIRROR"}, "$XDG_CACHE_HOME:-~/.cache")

_PYTHON = Ecosystem(
    name="pip",
    language="Python",
    marks=(
        *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements/*.txt"),
        *("Pipfile", "pytest.ini", "tox.ini", "conftest.py"),
    ),
    program="",
    setup=("{install} virtualenv {user_python}",),
    suite="python {python_tests}",
    tests=("**/test*.py", "**/*_test.py"),
    manifests=(
        *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "requirements/*.txt"),
        *("uv.lock", "uv.toml", "poetry.lock"),
    ),
    prefetch=("{install} prefetch {wheels}",),
    variables={"PYTHONHOME": None},
    offline={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "$CACHES/wheels"},
    caches=(Cache({"PIP_CACHE_DIR": "$MIRROR"}),),
    registries=(Registry("{install} registries"),),
    toolchain=r"PIP_\w+|PYTHON\w+|PYENV_\w+",
)

_NPM = Ecosystem(
    name="npm",
    language="Node",
    marks=("package-lock.json", "npm-shrinkwrap.json"),
    program="npm",
    setup=("npm install --no-save --prefer-offline --no-audit --no-fund",),
    suite="npm test",
    tests=(r'package.json::"test"\s*:\s*"(?!echo [^&]*no test|")',),
    manifests=(
        *("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml"),
        *("pnpm-workspace.yaml", "yarn.lock", ".npmrc", ".yarnrc.yml"),
    ),
    locks=("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"),
    relock="npm ci --dry-run --ignore-scripts || npm install --package-lock-only --ignore-scripts",
    programs_in="node_modules/.bin",
    # Otherwise husky's `prepare` script would rewrite the lane's git settings.
    variables={"HUSKY": "0", "npm_config_update_notifier": "false"},
    offline={"npm_config_offline": "true"},
    caches=(
        Cache(
            {"npm_config_cache": "$MIRROR"},
            "npm config get cache",
            linked=("_cacache/content-v*/*/*/*/*", "_npx/*", "_prebuilds/*"),
            skipped=("_logs", "_cacache/tmp"),
        ),
    ),
    registries=(Registry("npm config get registry"),),
    toolchain=r"(?i:npm_config|pnpm|yarn|corepack|volta|nvm)_\w+|NODE_(OPTIONS|PATH)",
)

_YARN = _NPM._replace(
    name="Yarn",
    marks=(".yarnrc.yml", r"yarn.lock::(?m)^__metadata:"),
    program="yarn",
    setup=("yarn install --no-immutable",),
    relock="yarn install --no-immutable --mode=skip-build",
    suite="yarn test",
    offline={"YARN_ENABLE_OFFLINE_MODE": "1", "YARN_ENABLE_NETWORK": "0"},
    caches=(
        Cache(
            {"YARN_GLOBAL_FOLDER": "$MIRROR"},
            "yarn config get globalFolder",
            linked=("cache/*.zip",),
        ),
    ),
    registries=(Registry("yarn config get npmRegistryServer"),),
)

_MAVEN = Ecosystem(
    name="Maven",
    language="Java",
    marks=("pom.xml",),
    program="mvn",
    # Selecting a method that no test has makes Maven fetch its test runner, and run no test.
    setup=(
        '{program} -B -q test "-Dtest=*#selectsNoTest" -DfailIfNoTests=false'
        " -Dsurefire.failIfNoSpecifiedTests=false",
        "-{program} -B -q clean",
    ),
    suite="{program} -B test",
    tests=("**/src/test/**",),
    manifests=("pom.xml",),
    offline={"MAVEN_ARGS": "-o $MAVEN_ARGS"},
    caches=(
        Cache(
            {"MAVEN_OPTS": "$MAVEN_OPTS -Dmaven.repo.local=$MIRROR"},
            "$:-~/.m2/repository",
            linked=("**/*.jar", "**/*.pom", "**/*.sha1"),
        ),
    ),
    registries=(Registry("{program} -B -X validate", rf"(?:[\w-] \(|mirror \S+ \(){URL_HOST}"),),
    toolchain=r"JAVA_\w+|MAVEN_\w+|M2_HOME|GRADLE_\w+",
)

_GRADLE = Ecosystem(
    name="Gradle",
    language="Java",
    marks=("settings.gradle*", "build.gradle*"),
    program="gradle",
    setup=(
        "{program} --no-daemon -q testClasses",
        "-{program} --no-daemon -q test --tests SelectsNoTest",
        "-{program} --no-daemon -q clean",
    ),
    suite="{program} --no-daemon test",
    tests=("**/src/test/**",),
    manifests=("*.gradle", "*.gradle.kts", "*.versions.toml", "gradle.lockfile"),
    locks=("settings.gradle*",),
    caches=(
        Cache(
            {"GRADLE_USER_HOME": "$MIRROR"},
            "$GRADLE_USER_HOME:-~/.gradle",
            linked=(
                *("caches/modules-*/files-*/*/*/*/*", "jdks/*/*"),
                "wrapper/dists/*/*/gradle-*[0-9]",  # The lock file beside it must be writable.
            ),
            skipped=("daemon", "caches/[0-9]*", "caches/transforms-*", "caches/build-cache-*"),
        ),
    ),
    registries=(Registry("file:~/.gradle/caches/modules-*/metadata-*/resource-at-url.bin"),),
    toolchain=_MAVEN.toolchain,
)

ECOSYSTEMS = (
    _PYTHON._replace(
        name="uv",
        marks=("uv.lock", "uv.toml", r"pyproject.toml::(?m)^\[tool\.uv[.\]]"),
        program="uv",
        # Bytecode that is written after the set-up is removed before each check.
        setup=("uv sync{uv_options} --compile-bytecode",),
        suite="uv run python {python_tests}",
        locks=("uv.lock",),
        relock="uv lock",
        # Locking again after an edit needs the index of every package, which `sync` does not fetch.
        prefetch=("uv lock --refresh --dry-run --quiet",),
        variables={"UV_LINK_MODE": "copy", "UV_PROJECT_ENVIRONMENT": None, "PYTHONHOME": None},
        offline={"UV_OFFLINE": "1"},
        caches=(
            Cache(
                {"UV_CACHE_DIR": "$MIRROR"},
                "uv cache dir",
                linked=("simple-v*/**/*.rkyv", "sdists-v*/**/src", "git-v*/*/*"),
                skipped=("builds-v*", "environments-v*", ".tmp*"),
                linked_files=("archive-v*/**",),
            ),
        ),
        registries=(*_PYTHON.registries, Registry("file:uv.lock")),
        toolchain=rf"UV_\w+|{_PYTHON.toolchain}",
    ),
    _PYTHON._replace(
        name="Poetry",
        marks=("poetry.lock", r"pyproject.toml::(?m)^\[tool\.poetry[.\]]"),
        program="poetry",
        setup=("poetry install --no-interaction{poetry_options} --compile",),
        suite="poetry run python {python_tests}",
        locks=("poetry.lock",),
        relock="poetry check --lock || poetry lock --no-interaction",
        prefetch=(),
        variables={
            "POETRY_VIRTUALENVS_CREATE": "true",
            "POETRY_VIRTUALENVS_IN_PROJECT": "true",
            "CONDA_PREFIX": None,
            "PYTHONHOME": None,
        },
        caches=(
            Cache(
                {"POETRY_CACHE_DIR": "$MIRROR"},
                "poetry config cache-dir",
                linked=("artifacts/**/*.*",),
                skipped=("virtualenvs",),
            ),
        ),
        registries=(*_PYTHON.registries, Registry("file:poetry.lock", rf'url = "{URL_HOST}')),
        toolchain=rf"POETRY_\w+|{_PYTHON.toolchain}",
    ),
    _PYTHON,
    _NPM._replace(
        name="pnpm",
        marks=("pnpm-lock.yaml", "pnpm-workspace.yaml", r'package.json::"packageManager": ?"pnpm'),
        program="pnpm",
        # In the sandbox the store lies elsewhere, so pnpm would ask before it installs afresh.
        setup=(
            "pnpm install --prefer-offline --no-frozen-lockfile --config.confirmModulesPurge=false",
        ),
        relock="pnpm install --lockfile-only --frozen-lockfile"
        " || pnpm install --lockfile-only --no-frozen-lockfile --prefer-offline",
        suite="pnpm test",
        variables={
            **_NPM.variables,
            **{f"{tool}_config_package_import_method": "clone-or-copy" for tool in ("npm", "pnpm")},
        },
        offline={"npm_config_offline": "true", "pnpm_config_offline": "true"},
        caches=(
            *_NPM.caches,
            Cache(
                {"npm_config_store_dir": "$MIRROR", "pnpm_config_store_dir": "$MIRROR"},
                "pnpm store path",
                linked=("files/*/*",),
                skipped=("tmp", "projects"),
            ),
        ),
        registries=(Registry("pnpm config get registry"),),
    ),
    _YARN._replace(
        name="Yarn, local cache",
        marks=(
            r".yarnrc.yml::(?m)^enableGlobalCache: *false",
            r"yarn.lock::(?m)^__metadata:\s+version: [4-7]\b",  # The default of Yarn 2 and 3.
        ),
    ),
    # Plug'n'Play cannot load code from a linked archive, so Yarn is made to copy those it needs.
    _YARN._replace(
        caches=(
            *_YARN.caches,
            Cache({"YARN_CACHE_FOLDER": "$MIRROR", "YARN_ENABLE_GLOBAL_CACHE": "false"}),
        )
    ),
    _NPM._replace(
        name="Yarn 1",
        marks=("yarn.lock", r'package.json::"packageManager": ?"yarn'),
        program="yarn",
        setup=("yarn install --pure-lockfile --prefer-offline --non-interactive",),
        relock="yarn install --frozen-lockfile --prefer-offline --ignore-scripts"
        " || yarn install --prefer-offline --ignore-scripts",
        suite="yarn test",
        caches=(
            *_NPM.caches,
            Cache({"YARN_CACHE_FOLDER": "$MIRROR/.."}, "yarn cache dir", linked=("npm-*",)),
        ),
        registries=(Registry("yarn config get registry"), Registry("file:yarn.lock")),
    ),
    _NPM,
    # With no lock file, the user's node_modules is the only record of the versions that they use.
    _NPM._replace(
        name="npm, no lock file",
        marks=("package.json",),
        setup=("-{install} copy node_modules", *_NPM.setup),
        relock="",
    ),
    Ecosystem(
        name="Go",
        language="Go",
        marks=("go.mod",),
        program="go",
        setup=("go list -deps -test -f= ./...",),
        suite="go test ./...",
        tests=("**/*_test.go",),
        manifests=("go.mod", "go.sum", "go.work"),
        locks=("go.mod",),
        offline={"GOPROXY": "off"},
        caches=(
            Cache({"GOCACHE": "$MIRROR"}, is_build=True),
            Cache(
                {"GOMODCACHE": "$MIRROR"},
                "go env GOMODCACHE",
                linked=("**/?*@v[0-9]*", "cache/download/**/*.zip", "cache/vcs/*"),
            ),
        ),
        registries=(Registry("go env GOPROXY"), Registry("go env GOSUMDB", r"^([\w-]+\.[\w.-]+)")),
        toolchain=r"GO[A-Z0-9]+|CGO_\w+",
    ),
    Ecosystem(
        name="Cargo",
        language="Rust",
        marks=("Cargo.toml",),
        program="cargo",
        setup=("cargo fetch",),
        relock="cargo fetch",
        suite="cargo test --workspace",
        tests=("**/*.rs",),
        manifests=("Cargo.toml", "Cargo.lock"),
        variables={"CARGO_TARGET_DIR": None},
        offline={"CARGO_NET_OFFLINE": "true"},
        caches=(
            Cache(
                {"CARGO_HOME": "$MIRROR"},
                "$CARGO_HOME:-~/.cargo",
                linked=("bin", "registry/src/*/*", "registry/cache/*/*", "git/*/*", "credentials*"),
            ),
            # A check does not see the agent's `target`, so it would compile everything afresh.
            Cache({"CARGO_BUILD_BUILD_DIR": "$MIRROR/{workspace-path-hash}"}, is_build=True),
        ),
        registries=(
            Registry("file:~/.cargo/registry/index/*/config.json"),
            Registry("ls ~/.cargo/registry/index", r"(?m)^([\w.-]+)-[0-9a-f]{16}$"),
        ),
        toolchain=r"CARGO_\w+|RUST\w+",
    ),
    _MAVEN._replace(name="Maven wrapper", marks=("mvnw",), program="./mvnw"),
    _MAVEN,
    _GRADLE._replace(name="Gradle wrapper", marks=("gradlew",), program="./gradlew"),
    _GRADLE,
    Ecosystem(
        name="Make",
        language="Make",
        marks=tuple(
            rf"{name}::(?m)^(?:[\w.-]+ )*test(?: [\w.-]+)* *:(?!=)"
            for name in ("Makefile", "makefile", "GNUmakefile")
        ),
        program="make",
        suite="make test",
        tests=("*",),
    ),
)
BY_NAME = {ecosystem.name: ecosystem for ecosystem in ECOSYSTEMS}
BUILD_CACHE_VARIABLES = frozenset(
    name
    for each in ECOSYSTEMS
    for cache in each.caches
    if cache.is_build
    for name in cache.variables
)
