# A further sandbox, on another machine: `make join`.
name: maggiordomo-sandbox

services:
  sandbox:
    extends: {file: deploy/parts.yaml, service: sandbox}

  join:
    extends: {file: deploy/parts.yaml, service: program}
    profiles: [tools]
    image: ${DOMO_IMAGE_PREFIX:-${COMPOSE_PROJECT_NAME}}-sandbox
    entrypoint: [/opt/domo/bin/python, -m, domo_cli.stack.containers, join]
    user: "0:0"
    network_mode: none
    volumes: ["secrets-sandbox:/shares/sandbox"]

volumes:
  sandboxes:
  secrets-sandbox:
