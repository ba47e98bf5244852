name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
        python: ["3.11", "3.12", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          python: ${{ matrix.python }}
      - run: tox

  checks:
    strategy:
      fail-fast: false
      matrix:
        environment: [lint, contract, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          python: |
            3.13
            3.12
            3.11
      - uses: actions/setup-node@v5
        if: matrix.environment == 'contract'
        with:
          node-version: 22
      - run: tox -e ${{ matrix.environment }}

  projects:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          python: "3.13"
      - run: tox -e projects -- -k 'pip-active-venv or pnpm or uv'

  sweep:
    strategy:
      fail-fast: false
      matrix:
        first-seed: [0, 10000, 20000, 30000]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install .
      - run: awaysim sweep --first-seed ${{ matrix.first-seed }} --nights 10000
