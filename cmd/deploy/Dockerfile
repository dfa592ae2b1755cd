# From the root of a clone: docker build -f cmd/deploy/Dockerfile -t apogee .
FROM golang:1.27-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /apogee ./cmd/apogee

FROM alpine:3.22
RUN install -d -o 10911 -g 10911 -m 0700 /var/lib/apogee
COPY --from=build /apogee /usr/bin/apogee
COPY LICENSE /usr/share/doc/apogee/copyright
USER 10911:10911
# With this address it starts only once it is given a password, or APOGEE_ALLOW_ANONYMOUS=true.
ENV APOGEE_BIND_ADDRESS=0.0.0.0 APOGEE_STORE_PATH_ROOT_DIR=/var/lib/apogee/store
VOLUME /var/lib/apogee
EXPOSE 9876 10909 10911 8081 5557
HEALTHCHECK --interval=5s --timeout=3s CMD ["wget", "-q", "-Y", "off", "-O", "/dev/null", "http://127.0.0.1:5557/readyz"]
ENTRYPOINT ["apogee"]
CMD ["serve"]
