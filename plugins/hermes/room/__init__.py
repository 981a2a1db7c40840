"""A member's side of the room's protocol. It knows nothing of Hermes."""
