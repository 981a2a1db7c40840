"""The typed calls, events and errors that pass between services. No I/O."""
