"""`domo`: the operator's client, and the launcher behind `domo up`."""
