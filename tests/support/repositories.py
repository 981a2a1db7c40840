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


def http_backend(root, request, body, **env):
    """The status, headers and body with which git answers an `http.server` request for a repository in `root`."""
    path, _, query = request.path.partition("?")
    env |= {**GIT_ENV, "GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "domo"}
    env |= {"REQUEST_METHOD": request.command, "PATH_INFO": path, "QUERY_STRING": query}
    passed = {
        "CONTENT_TYPE": "Content-Type",
        "GIT_PROTOCOL": "Git-Protocol",
        "HTTP_CONTENT_ENCODING": "Content-Encoding",
    }
    env |= {variable: request.headers.get(header, "") for variable, header in passed.items()}
    done = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True, check=False)
    head, _, answer = done.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return int(headers.pop("Status", "200")[:3]), headers, answer
