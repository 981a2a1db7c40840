"""The demo's stories. Each types the commands that an operator would, and holds each stage to what it claims."""
