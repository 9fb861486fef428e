name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    # Debian, because Ubuntu has Chromium only as a snap.
    container:
      image: python:3.11-bookworm
      options: --init
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, .ci/debian && make oldest]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      # The container's user does not own the checkout.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ${{ matrix.command }}
