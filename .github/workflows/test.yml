name: test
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
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      # The tests use Debian 12's packages of several SDKs and tools.
      image: node:20-bookworm
      # Tests check that no process outlives a run, so something must reap them.
      options: --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the JDK and Maven
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends openjdk-17-jdk-headless maven
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make test
