# The same image as 'make image' writes. To name a release: --build-arg VERSION=1.2.3
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN GOARCH=$TARGETARCH make build VERSION=$VERSION && go run ./deploy/image -binary bin/warren -root /image

FROM scratch
COPY --from=build /image/etc /etc
COPY --from=build /image/usr /usr
COPY --from=build --chown=65532:65532 /image/var/lib/warren /var/lib/warren
USER 65532:65532
ENV PATH=/usr/local/bin WARREN_CONFIG=/etc/warren/warren.toml
WORKDIR /var/lib/warren
VOLUME /var/lib/warren
EXPOSE 15672/tcp 15692/tcp 5672/tcp
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m0s CMD ["warren", "health"]
ENTRYPOINT ["warren"]
CMD ["serve"]
