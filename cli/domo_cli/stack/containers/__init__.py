"""The one-shot programs of the Compose stack. They do for containers what `Wiring` does for `domo up`."""
