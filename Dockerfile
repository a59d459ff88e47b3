FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH POOLWRIGHT_VERSION=$VERSION release/build /poolwright

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /poolwright /poolwright
COPY LICENSE /LICENSE
USER 65532:65532
ENTRYPOINT ["/poolwright"]
CMD ["controller"]
