FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X github.com/skewproxy/skewproxy/cli.version=$VERSION" -o /skewproxy ./cmd/skewproxy \
    && mkdir -p /writable/out /writable/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /writable /
COPY --from=build /skewproxy /skewproxy
USER 65532:65532
EXPOSE 8474
HEALTHCHECK --interval=5s --timeout=3s CMD ["/skewproxy", "ctl", "health"]
ENTRYPOINT ["/skewproxy"]
# This is off loopback, so it starts only with SKEWPROXY_TOKEN set or --no-token added.
CMD ["serve", "--control", "0.0.0.0:8474"]
