"""The vault: the passphrase, the secrets and the operator's tokens."""
