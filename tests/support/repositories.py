"""Git repositories for tests to point projects at."""

import os
import subprocess

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


def git(folder, *args):
    done = subprocess.run(["git", *args], cwd=folder, env=GIT_ENV, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files, message="Change"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def checkout(folder, files=None, branch="main"):
    """An ordinary repository with one commit, and `branch` checked out."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--initial-branch", branch)
    commit(folder, files or {"README.md": "A project.\n"}, "Begin")
    return folder


def bare_remote(folder, files=None, branch="main"):
    """A bare repository. Its clone `<folder>.clone` is there for pushing from outside."""
    clone = checkout(folder.with_name(f"{folder.name}.clone"), files, branch)
    git(folder.parent, "clone", "--quiet", "--bare", str(clone), str(folder))
    git(clone, "remote", "add", "origin", str(folder))
    return folder
