"""The command that runs one of the repository's commit hooks on the commit that a lane holds."""

CANNOT_RUN = 75  # The hook fails for a reason that is not the change, so it is left for the merge.

# The commit is turned back into staged changes, as a hook expects to find them.
_SCRIPT = f"""
git log -1 --format=%B > .git/COMMIT_EDITMSG && git reset -q --soft HEAD^ || exit {CANNOT_RUN}
export GIT_INDEX_FILE=.git/index GIT_EDITOR=:
before=$(git write-tree; git diff)
"$@"
status=$?
[ $status = 126 ] || [ $status = 127 ] && exit {CANNOT_RUN}
if [ "$before" != "$(git write-tree; git diff)" ]; then
    echo 'The hook changed files. Make the same changes:'
    git --no-pager diff ORIG_HEAD
    exit 1
fi
[ $status = 0 ] && exit 0
# A pre-commit hook that also refuses an empty change has no complaint about this one.
[ $# = 1 ] && git reset -q --hard && ! "$@" > /dev/null 2>&1 && exit {CANNOT_RUN}
exit 1
"""


def hook_command(folder: str, name: str) -> list[str]:
    arguments = [".git/COMMIT_EDITMSG"] if name == "commit-msg" else []
    return ["sh", "-c", _SCRIPT, name, f"./{folder}/{name}", *arguments]
