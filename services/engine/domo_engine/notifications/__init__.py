"""Tells the operator of each new inbox item, on each channel."""
