"""Full-text search over queues and documents."""
