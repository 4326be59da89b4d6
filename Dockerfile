# docker build --build-arg VERSION="$(git describe --tags --always)" -t caracal .
# docker run -v "$PWD/config.toml:/etc/caracal/config.toml:ro" -p 8066:8066 --stop-timeout 40 caracal
#
# In a container, the file needs listen = ":8066".
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION=dev
RUN GOARCH=$TARGETARCH make build VERSION="$VERSION"

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/caracal /usr/bin/caracal
COPY LICENSE /usr/share/doc/caracal/LICENSE
EXPOSE 8066 9066 9067
ENTRYPOINT ["/usr/bin/caracal"]
CMD ["serve", "--config", "/etc/caracal/config.toml"]
