# What the services of compose.yaml and compose.sandbox.yaml extend. Compose has no `if`, so where a setting changes a
# service's shape, it picks one of two parts by name: `train${DOMO_REPOS:+-with-repositories}`.
services:
  hardened:
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 512m
    pids_limit: 256
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: "5"}

  program:
    extends: hardened
    image: ${DOMO_IMAGE_PREFIX:-${COMPOSE_PROJECT_NAME}}-services
    pull_policy: never
    tmpfs: ["/tmp:mode=1777,size=64m"]

  service:
    extends: program
    restart: unless-stopped
    environment:
      DOMO_LOG_LEVEL:
      DOMO_METRICS_HOST: 0.0.0.0
      # The same in every container: the cage closes ports, not hosts.
      DOMO_METRICS_PORT: 9464
    healthcheck:
      # Not curl, whose thirty libraries would be loaded anew in each container every five seconds.
      test:
        - CMD
        - bash
        - -c
        - |
          exec 3<> /dev/tcp/127.0.0.1/9464 || exit
          printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
          read -r _ status _ <&3
          read -r -d '' rest <&3
          echo "$$rest"
          [ "$$status" = 200 ]
      interval: 5s
      timeout: 5s
      start_period: 2m

  egress:
    extends: service
    command: [/opt/domo/bin/python, -m, domo_egress]
    environment:
      DOMO_EGRESS_HOST: 0.0.0.0
      DOMO_EGRESS_PORT: 7809
    volumes: ["secrets-egress:/run/secrets:ro"]

  sandbox:
    extends: service
    image: ${DOMO_IMAGE_PREFIX:-${COMPOSE_PROJECT_NAME}}-sandbox
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: sandbox
      network: ${DOMO_BUILD_NETWORK:-default}
      args: {BASE_IMAGE: "${DOMO_BASE_IMAGE:-debian:trixie-slim}"}
    command: [/opt/domo/bin/start-sandbox]
    scale: ${DOMO_SANDBOXES:-1}
    environment:
      # A new number replaces every copy, so that the names in use are always the first ones.
      COPIES: ${DOMO_SANDBOXES:-1}
      DOMO_PRIVATE_PATHS: '["/run/secrets", "/var/lib/domo"]'
      DOMO_EGRESS_URL: http://egress:7809
      DOMO_LANDLOCK_ABI:
      DOMO_PRIVATE_NETWORK:
    volumes:
      - secrets-sandbox:/run/secrets:ro
      - sandboxes:/var/lib/domo/sandboxes
    # All runs share it. It is root's and cannot be listed or watched, so a run finds only the files that it named.
    tmpfs: ["/dev/shm:mode=1733,size=1g"]
    # Above two runs' own limits, so that theirs is the one that is met, and named.
    mem_limit: ${DOMO_SANDBOX_MEMORY:-20g}
    pids_limit: 8192
    stop_grace_period: 30s

  sandbox-local:
    extends: sandbox
    networks: [agents]
    # Nothing answers there. Docker would otherwise pass on queries for outside names, and a name can carry data.
    dns: [127.0.0.1]
    environment:
      DOMO_INTERNAL_NETWORK: "true"

  # The sandbox needs a route to the operator's own NATS, and its workers then have one too.
  sandbox-local-with-route:
    extends: sandbox
    networks: [agents, outside]

  server:
    extends: hardened
    restart: unless-stopped

  server-elsewhere:
    scale: 0

  server-published:
    extends: server
    ports:
      - {host_ip: "${DOMO_NATS_HOST:-0.0.0.0}", published: "${DOMO_NATS_PORT:-4222}", target: 4222}

  server-published-elsewhere:
    scale: 0

  train:
    extends: service

  # Root, so that git can run as each repository's owner and be ended there.
  train-with-repositories:
    extends: service
    user: "0:0"
    cap_add: [DAC_OVERRIDE, KILL, SETGID, SETUID]
    volumes:
      - {type: bind, source: "${DOMO_REPOS:-/unset}", target: "${DOMO_REPOS:-/unset}"}

  vault:
    extends: service

  vault-unattended:
    extends: service
    environment:
      DOMO_PASSPHRASE_FILE: /run/passphrase
    volumes:
      - {type: bind, source: "${DOMO_PASSPHRASE_FILE:-/unset}", target: /run/passphrase, read_only: true}
