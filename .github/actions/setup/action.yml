name: Set up
description: Python, tox and, on Linux, what the sandbox and the tests need

inputs:
  python:
    description: One version a line. The last is the default
    required: true

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python }}
    - run: python -m pip install tox
      shell: bash
    - if: runner.os == 'Linux'
      # Ubuntu 24.04 denies the user namespaces that bubblewrap and the contract tests run in.
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap socat iproute2 git-lfs zsh
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        bwrap --unshare-all --ro-bind / / true
      shell: bash
