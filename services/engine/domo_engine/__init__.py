"""The engine: projects, documents, queues, steps and runs. It is the only scheduler."""
