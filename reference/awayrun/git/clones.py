"""What a partial or shallow clone lacks. A lane has no remote, so it cannot fetch the rest."""

import shlex

from awayrun.git.command import Git


def missing_history(checkout: str, revision: str = "HEAD") -> str:
    """Return a sentence for the plan if a lane will lack history behind `revision`, else ""."""
    git = Git(checkout)
    is_shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    remote = _promisor(git)
    if remote and git.run("rev-list", "--objects", "--quiet", "--missing=print", revision, "--"):
        deepen = "`git fetch --unshallow` and then " if is_shallow else ""
        return (
            "This is a partial clone, so `git log -p` and `git blame` will fail in a lane. To mend"
            f" that, run {deepen}`git fetch --refetch --no-filter {shlex.quote(remote)}`, which"
            " needs git 2.36 or later."
        )
    if is_shallow:
        return (
            "This is a shallow clone, so `git log -p` and `git blame` will show only the newest"
            " history in a lane. To mend that, run `git fetch --unshallow`."
        )
    return ""


def _promisor(git: Git) -> str:
    """Return the remote that a partial clone fetches its missing objects from, or ""."""
    for setting in git.fields("config", "--list", "-z"):
        key, _, value = setting.partition("\n")
        if key == "extensions.partialclone":
            return value
        if key.startswith("remote.") and key.endswith(".promisor") and value != "false":
            return key.removeprefix("remote.").removesuffix(".promisor")
    return ""
