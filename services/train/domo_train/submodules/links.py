"""The submodules that a commit names."""

from dataclasses import dataclass

from domo_train.repositories.store import GITLINK, Repository, shown


@dataclass(frozen=True)
class Link:
    path: str
    commit: str
    name: str | None = None
    url: str | None = None
    wanted: bool = True
    """False with `update = none`, by which a repository says that it works without."""


async def links_in(repository: Repository, commit: str) -> list[Link]:
    listing = await repository.git.run("ls-tree", "-r", "-z", commit, allow=(0,))
    entries = (
        shown(entry).split("\t", 1) for entry in listing.stdout.split(b"\0") if entry.startswith(GITLINK.encode())
    )
    commits = {path: facts.split()[2] for facts, path in entries}
    if not commits:
        return []
    # It fails if there is no such file, or a malformed one. Either way no submodule has an address.
    config = await repository.git.run("config", "--no-includes", "-z", "--list", "--blob", f"{commit}:.gitmodules")
    sections: dict[str, dict[str, str]] = {}
    for key, _, value in (shown(entry).partition("\n") for entry in config.stdout.split(b"\0")):
        if key.startswith("submodule."):
            name, _, field = key.removeprefix("submodule.").rpartition(".")
            sections.setdefault(name, {})[field] = value
    named = {fields.get("path"): (name, fields) for name, fields in sections.items()}
    links = []
    for path, pinned in commits.items():
        name, fields = named.get(path, ("", {}))
        links.append(Link(path, pinned, name or None, fields.get("url"), fields.get("update") != "none"))
    return links
