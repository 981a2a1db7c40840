# Maggiordomo on a server: `make up`. Settings go into .env, and docs/deploy.md lists them.
name: maggiordomo

x-after-init: &after-init
  # `restart` because a setting or an upgrade may have changed the files in /run/secrets.
  credentials: {condition: service_completed_successfully, restart: true}
  init: {condition: service_completed_successfully}
  nats: {condition: service_healthy}

services:
  # Runs once at each start. It generates what is missing, and gives each container a volume with only its own share.
  credentials:
    extends: {file: deploy/parts.yaml, service: program}
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: services
      network: ${DOMO_BUILD_NETWORK:-default}
      args: {BASE_IMAGE: "${DOMO_BASE_IMAGE:-debian:trixie-slim}"}
    entrypoint: [python, -m, domo_cli.stack.containers]
    command: [credentials]
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE]
    network_mode: none
    environment:
      DOMO_URL:
      DOMO_HOST:
      DOMO_PORT:
      DOMO_GATEWAYS:
      DOMO_DOOR_URL:
      DOMO_DOOR_HOST:
      DOMO_DOOR_PORT:
      DOMO_DOORS:
      DOMO_REPOS:
      DOMO_POSTGRES_URL:
      DOMO_NATS_URL:
      DOMO_NATS_PUBLIC_NAME:
      DOMO_NATS_PORT:
    volumes:
      - credentials:/var/lib/domo/credentials
      - train:/var/lib/domo/train
      - secrets-postgres:/shares/postgres
      - secrets-nats:/shares/nats
      - secrets-init:/shares/init
      - secrets-backup:/shares/backup
      - secrets-gateway:/shares/gateway
      - secrets-door:/shares/door
      - secrets-engine:/shares/engine
      - secrets-train:/shares/train
      - secrets-agora:/shares/agora
      - secrets-hub:/shares/hub
      - secrets-vault:/shares/vault
      - secrets-egress:/shares/egress
      - secrets-sandbox:/shares/sandbox
      - {type: bind, source: "${DOMO_NATS_CA_FILE:-/dev/null}", target: /run/nats-ca.pem, read_only: true}

  postgres:
    extends: {file: deploy/parts.yaml, service: "server${DOMO_POSTGRES_URL:+-elsewhere}"}
    image: ${DOMO_POSTGRES_IMAGE:-postgres:17.12-trixie}
    command: [postgres, --shared_buffers=32MB, --jit=off, --log_checkpoints=off, --log_parameter_max_length=0]
    user: postgres
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/password
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --no-locale
    volumes:
      - secrets-postgres:/run/secrets:ro
      - postgres:/var/lib/postgresql/data
    tmpfs: ["/tmp:mode=1777,size=16m", "/run/postgresql:mode=1777,size=1m"]
    networks: [database]
    mem_limit: 1g
    depends_on:
      credentials: {condition: service_completed_successfully}
    healthcheck:
      # By TCP, since the server that prepares a new data folder answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      timeout: 5s
      start_period: 5m

  nats:
    extends: {file: deploy/parts.yaml, service: "server${DOMO_NATS_PUBLIC_NAME:+-published}${DOMO_NATS_URL:+-elsewhere}"}
    image: ${DOMO_NATS_IMAGE:-nats:2.10.29-alpine}
    command: [nats-server, --config, /run/secrets/server.conf]
    user: "10001:10001"
    volumes:
      - secrets-nats:/run/secrets:ro
      # A new volume gets the modes of the folder that it covers, and this is the image's one folder that is open to all.
      - nats:/tmp
    networks: [services, agents]
    depends_on:
      credentials: {condition: service_completed_successfully, restart: true}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      timeout: 5s
      start_period: 2m

  # Runs once at each start: roles, schemas and migrations. Each service makes its own stream, again whenever it is lost.
  init:
    extends: {file: deploy/parts.yaml, service: program}
    command: [python, -m, domo_cli.stack.containers, init]
    volumes: ["secrets-init:/run/secrets:ro"]
    networks: [database, services]
    depends_on:
      credentials: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}

  gateway:
    extends: {file: deploy/parts.yaml, service: service}
    command: [sh, -c, "FORWARDED_ALLOW_IPS=$$(cat /run/secrets/proxies) exec python -m domo_gateway"]
    scale: ${DOMO_GATEWAYS:-1}
    environment:
      DOMO_HOST: 0.0.0.0
    ports:
      - {host_ip: "${DOMO_HOST:-127.0.0.1}", published: "${DOMO_PORT:-7806}", target: 7806}
    volumes: ["secrets-gateway:/run/secrets:ro"]
    networks: [services]
    depends_on: *after-init

  door:
    extends: {file: deploy/parts.yaml, service: service}
    command: [python, -m, domo_door]
    scale: ${DOMO_DOORS:-1}
    environment:
      DOMO_DOOR_HOST: 0.0.0.0
      DOMO_TRAIN_URL: http://train:7808
    ports:
      - {host_ip: "${DOMO_DOOR_HOST:-127.0.0.1}", published: "${DOMO_DOOR_PORT:-7807}", target: 7807}
    volumes: ["secrets-door:/run/secrets:ro"]
    networks: [services, agents]
    depends_on: *after-init

  engine:
    extends: {file: deploy/parts.yaml, service: service}
    command: [python, -m, domo_engine]
    scale: ${DOMO_ENGINES:-1}
    environment:
      DOMO_NATS_REPLICAS:
      DOMO_LEASE_SECONDS:
      DOMO_NOTIFY_SECONDS:
      DOMO_SANDBOX_LOST_SECONDS:
    volumes: ["secrets-engine:/run/secrets:ro"]
    networks: [database, services]
    depends_on: *after-init

  train:
    extends: {file: deploy/parts.yaml, service: "train${DOMO_REPOS:+-with-repositories}"}
    command: [python, -m, domo_train]
    environment:
      DOMO_NATS_REPLICAS:
      DOMO_TRAIN_DIR: /var/lib/domo/train
      DOMO_TRAIN_HOST: 0.0.0.0
      DOMO_TRAIN_PORT: 7808
    volumes:
      - secrets-train:/run/secrets:ro
      - train:/var/lib/domo/train
    networks: [database, services]
    mem_limit: ${DOMO_TRAIN_MEMORY:-2g}
    pids_limit: 1024
    depends_on: *after-init

  agora:
    extends: {file: deploy/parts.yaml, service: service}
    command: [python, -m, domo_agora]
    environment:
      DOMO_NATS_REPLICAS:
    volumes: ["secrets-agora:/run/secrets:ro"]
    networks: [database, services]
    depends_on: *after-init

  hub:
    extends: {file: deploy/parts.yaml, service: service}
    command: [python, -m, domo_hub]
    environment:
      DOMO_NATS_REPLICAS:
    volumes: ["secrets-hub:/run/secrets:ro"]
    networks: [database, services]
    depends_on: *after-init

  vault:
    extends: {file: deploy/parts.yaml, service: "vault${DOMO_PASSPHRASE_FILE:+-unattended}"}
    command: [python, -m, domo_vault]
    environment:
      DOMO_NATS_REPLICAS:
      DOMO_CODEX_ISSUER:
    volumes: ["secrets-vault:/run/secrets:ro"]
    # It finishes a refresh of a log-in, whose token works only once.
    stop_grace_period: 30s
    networks: [database, services]
    depends_on: *after-init

  # The workers' way out. It shares no network with the gateway, PostgreSQL or the services that keep state.
  egress:
    extends: {file: deploy/parts.yaml, service: egress}
    networks: [agents, outside]
    depends_on: *after-init

  sandbox:
    extends: {file: deploy/parts.yaml, service: "sandbox-local${DOMO_NATS_URL:+-with-route}"}
    depends_on: *after-init

  # For `make backup` and `make restore`. Root, to read every volume and to give restored files their owners.
  backup:
    extends: {file: deploy/parts.yaml, service: program}
    profiles: [tools]
    entrypoint: [domo]
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    environment:
      DOMO_TRAIN_DIR: /var/lib/domo/train
      DOMO_SANDBOXES_DIR: /var/lib/domo/sandboxes
      DOMO_HOST_KEY_FILE: /shares/engine/domo_host_key
      DOMO_SERVICE_USER: "10001:10001"
    volumes:
      - secrets-backup:/run/secrets:ro
      - secrets-engine:/shares/engine
      - train:/var/lib/domo/train
      - sandboxes:/var/lib/domo/sandboxes
    networks: [database, services]

  # For deploy/domo. On the host's network, the links that `make up` prints work as they are.
  domo:
    extends: {file: deploy/parts.yaml, service: program}
    profiles: [tools]
    entrypoint: [domo]
    network_mode: host
    # It takes effect only for root, who can then read the current folder as it can outside.
    cap_add: [DAC_OVERRIDE]
    environment:
      DOMO_URL:
      DOMO_API_TOKEN:
      DOMO_DOCTOR_STACK: 1
      XDG_CONFIG_HOME: /run/config
      TZ:

networks:
  database: {internal: true}
  services:
  # The sandbox shares it with NATS, the door and egress, and with nothing else.
  agents:
    internal: true
    # Even on an internal network, the bridge's own address would lead to every listener of the host.
    driver_opts: {com.docker.network.bridge.inhibit_ipv4: "true"}
  outside:

volumes:
  postgres:
  nats:
  train:
  sandboxes:
  credentials:
  secrets-postgres:
  secrets-nats:
  secrets-init:
  secrets-backup:
  secrets-gateway:
  secrets-door:
  secrets-engine:
  secrets-train:
  secrets-agora:
  secrets-hub:
  secrets-vault:
  secrets-egress:
  secrets-sandbox:
