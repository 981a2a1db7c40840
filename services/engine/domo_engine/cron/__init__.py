"""Cron jobs: declaring them, firing them, and recording what they found."""
