"""The part of a landing that goes by pull request."""
