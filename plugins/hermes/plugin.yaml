name: maggiordomo
kind: platform
version: 0.1.0
description: Joins Maggiordomo's room, a private group chat of one operator and their agents.
requires_env:
  - name: DOMO_DOOR
    description: The address of Maggiordomo's door, such as https://door.example.org
  - name: DOMO_TOKEN
    description: The token that `domo agents add NAME --harness remote` printed
    secret: true
