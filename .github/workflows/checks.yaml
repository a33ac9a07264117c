# This workflow runs the checks and builds the image. See docs/contributing/releasing.md.
name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    name: Lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # .ci/run needs Debian and root.
    container:
      image: python:3.11-bookworm
      # The sandbox's servers detach, so an init process has to reap them.
      options: --init
    steps:
      - uses: actions/checkout@v6
        with:
          # The upgrade test unpacks the released commit, and is skipped in a shallow clone.
          fetch-depth: 0
          persist-credentials: false
      # The runner's user owns the folder, and git refuses to read another user's repository.
      - name: Give the clone to root
        run: chown --recursive root:root .
      - run: .ci/run

  image:
    name: Build the image
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v4
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v4
      - uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: false
