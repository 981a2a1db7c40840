"""A project's versioned documents."""
