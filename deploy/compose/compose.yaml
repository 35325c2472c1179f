# Three nodes on one host, for trying Warren out. docs/how-to/deployment.md says how to start them.
name: warren

x-node: &node
  image: ${WARREN_IMAGE:-warren:dev}
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  environment:
    WARREN_EXPECT: "3"
    WARREN_JOIN: warren-1,warren-2,warren-3
    WARREN_CLUSTER_SECRET: ${WARREN_CLUSTER_SECRET:?make one with 'openssl rand -hex 32'}
    WARREN_DEFAULT_USER: admin
    WARREN_DEFAULT_PASSWORD: ${WARREN_PASSWORD:?choose the password of the user admin}
    # For commands under 'docker compose exec'.
    WARREN_USER: admin
    WARREN_PASSWORD: ${WARREN_PASSWORD:-}

services:
  warren-1:
    <<: *node
    hostname: warren-1
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["data-1:/var/lib/warren"]
  warren-2:
    <<: *node
    hostname: warren-2
    ports: ["127.0.0.1:5673:5672", "127.0.0.1:15673:15672"]
    volumes: ["data-2:/var/lib/warren"]
  warren-3:
    <<: *node
    hostname: warren-3
    ports: ["127.0.0.1:5674:5672", "127.0.0.1:15674:15672"]
    volumes: ["data-3:/var/lib/warren"]

volumes:
  data-1:
  data-2:
  data-3:
