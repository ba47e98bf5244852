"""What awayrun knows about the user's project. It reaches files only through ports.

Setting up a lane:
    ecosystems, detection, python   which package managers the repository uses, and their commands
    plan                            the set-up, the suite and the variables that follow from that
    diagnosis                       what the environment lacked when a command failed

Running a check:
    shell/                          which commands a shell line runs
    pipelines                       a failure anywhere in a pipeline fails the check
    runners/, test_runs             whether tests really ran, and which of them failed

Judging a change:
    deciders/                       which of its files decide the check
    tampering, flags                what is suspicious in its code, and in its tests
"""
