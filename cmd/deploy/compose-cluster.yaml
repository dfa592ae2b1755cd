# Three nodes with automatic failover, for clients in this network's other containers.
name: apogee-cluster
x-node: &node
  build: { context: ../.., dockerfile: cmd/deploy/Dockerfile }
  restart: unless-stopped
  secrets: [cluster]
x-settings: &settings
  APOGEE_PEERS: node1,node2,node3
  APOGEE_CLUSTER_SECRET_FILE: /run/secrets/cluster
  APOGEE_AUTHENTICATION_ENABLED: "true"
  APOGEE_AUTHORIZATION_ENABLED: "true"
  APOGEE_INIT_AUTHENTICATION_USER: admin:${APOGEE_PASSWORD:?choose a password for the user admin}
services:
  node1:
    <<: *node
    environment: { <<: *settings, APOGEE_BROKER_IP1: node1 }
    ports: ["127.0.0.1:5557:5557"]
    volumes: ["store1:/var/lib/apogee"]
  node2:
    <<: *node
    environment: { <<: *settings, APOGEE_BROKER_IP1: node2 }
    ports: ["127.0.0.1:5558:5557"]
    volumes: ["store2:/var/lib/apogee"]
  node3:
    <<: *node
    environment: { <<: *settings, APOGEE_BROKER_IP1: node3 }
    ports: ["127.0.0.1:5559:5557"]
    volumes: ["store3:/var/lib/apogee"]
secrets:
  cluster: { environment: CLUSTER_SECRET }
volumes:
  store1:
  store2:
  store3:
