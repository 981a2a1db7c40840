# A further sandbox, on another machine: `make join`.
name: maggiordomo-sandbox

services:
  # It needs a route to the server, so its workers have one too, and `domo doctor` says that hosts are not enforced.
  sandbox:
    extends: {file: deploy/parts.yaml, service: sandbox}

  # One of its own, since workers speak to egress in the clear. Between the machines, keys travel only over NATS's TLS.
  egress:
    extends: {file: deploy/parts.yaml, service: egress}
    image: ${DOMO_IMAGE_PREFIX:-${COMPOSE_PROJECT_NAME}}-sandbox

  join:
    extends: {file: deploy/parts.yaml, service: program}
    profiles: [tools]
    image: ${DOMO_IMAGE_PREFIX:-${COMPOSE_PROJECT_NAME}}-sandbox
    entrypoint: [/opt/domo/bin/python, -m, domo_cli.stack.containers, join]
    user: "0:0"
    network_mode: none
    volumes:
      - secrets-egress:/shares/egress
      - secrets-sandbox:/shares/sandbox

volumes:
  sandboxes:
  secrets-egress:
  secrets-sandbox:
