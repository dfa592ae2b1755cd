# One node, without a password, for clients on this machine.
name: apogee
services:
  apogee:
    build: { context: ../.., dockerfile: cmd/deploy/Dockerfile }
    restart: unless-stopped
    environment:
      APOGEE_ALLOW_ANONYMOUS: "true"
      # What clients are told to dial. For clients in this network's other containers, make it apogee.
      APOGEE_BROKER_IP1: 127.0.0.1
    ports:
      - 127.0.0.1:9876:9876
      - 127.0.0.1:10909:10909
      - 127.0.0.1:10911:10911
      - 127.0.0.1:8081:8081
      - 127.0.0.1:5557:5557
    volumes: ["store:/var/lib/apogee"]
volumes:
  store:
