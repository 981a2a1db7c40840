"""Submodules. The train fetches them for the workers, who hold no credential, into a repository for each address."""
