version: 2
project_name: skewproxy

builds:
  - main: ./cmd/skewproxy
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/skewproxy/skewproxy/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  # No version in the name, so that releases/latest/download/NAME always works.
  - name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README*
      - LICENSE*
      - docs
      - configs/scenario.schema.json

checksum:
  name_template: checksums.txt

release:
  github: {owner: skewproxy, name: skewproxy}
