# Copy to .github/workflows/chaos.yml, and put your own client after the --.
name: chaos
on: [push, pull_request]

permissions:
  contents: read

jobs:
  chaos:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - name: Install skewproxy
        run: go install github.com/skewproxy/skewproxy/cmd/skewproxy@latest
      - name: Build the client
        run: go build -o worker ./cmd/worker
      - name: Check the scenarios
        run: skewproxy validate chaos/*.yaml
      - name: Run them
        run: skewproxy run chaos --out reports -- ./worker
      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: skewproxy-reports
          path: reports
