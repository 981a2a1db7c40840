"""What every service stands on: settings, database, bus, outbox, loops, logs and health."""
