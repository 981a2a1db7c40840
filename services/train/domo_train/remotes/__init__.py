"""The operator's repositories, which the train fetches from and pushes to."""
