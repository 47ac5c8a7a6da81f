# Certifies a driver in three shards and merges their reports.
# Copy it to .github/workflows/, and put in your own suite and driver.
name: certify
on: [push, pull_request]
permissions:
  contents: read
env:
  SKEWPROXY: github.com/skewproxy/skewproxy/cmd/skewproxy@latest # pin a version: the shards must agree
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - uses: actions/setup-node@v5
        with: {node-version: 22}
      - run: go install "$SKEWPROXY" && npm ci
      - name: Certify
        env:
          SHARD: ${{ matrix.shard }}
        run: skewproxy certify kafka --shard "$SHARD/3" --out results -- node driver.js
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: results
  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "$SKEWPROXY"
      - uses: actions/download-artifact@v5
        with: {pattern: shard-*, path: shards}
      - run: skewproxy report shards --out results
      - if: ${{ !cancelled() }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report, path: results}
