name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    container:
      image: rust:1.95-bookworm
      # The cluster takes namespaces and cgroups, and its nodes can't keep images on the container's own file system.
      options: --privileged --cgroupns host --init
      volumes: ["/mnt:/mnt"]
    env:
      XDG_CACHE_HOME: /mnt/cache
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
    - run: ./dev test

  dockerfile:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - name: Build each image, and start it
      run: |
        for target in operator agent trainer; do
          docker build --file images/Dockerfile --target "$target" --build-arg PROFILE=dev --tag "cultivar-$target" .
          docker run --rm "cultivar-$target" --help
        done
        docker run --rm cultivar-trainer epochs=1
