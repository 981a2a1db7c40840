"""Turns what git, curl and ssh say into a cause and a remedy.

The first line of an explanation is ours, and is the same whenever the cause is. Git's own words follow it.
"""

import re
from pathlib import Path

from domo_contracts.values import clipped

_UNREACHABLE = "is unreachable. Check the address, the network, and that its server runs."
_UNTRUSTED = "There is no trusted TLS connection to {repo}. For a private CA, start the train with GIT_SSL_CAINFO set."
_CAUSES = (
    (
        r"HOST IDENTIFICATION HAS CHANGED|Host key verification failed",
        "The host key of {repo} has changed. If you expected that, remove the host's line from {known_hosts}.",
    ),
    (r"ssh: (command )?not found", "ssh is not installed on the train's machine. Install openssh-client."),
    (
        r"Permission denied \(|Load key ",
        "{repo} refuses the key in secret {credential}. Give its public half write access there, "
        "and store a key that has no passphrase.",
    ),
    (
        r"could not read (Username|Password)",
        "{repo} asks for a credential. Store a token as a secret, and name it as the project's credential. "
        "If there is one, the address redirects to another host: give the final address.",
    ),
    (
        r"Authentication failed|returned error: 40[13]|Permission to .* denied|read[ -]only",
        "{repo} refuses the credential. Check that the project has one, that it has not expired, and that it may push.",
    ),
    (r"returned error: 30\d|from redirection", "{repo} redirects. Give the address that it leads to."),
    (r"certificate|handshake|wrong version number", _UNTRUSTED),
    (
        r"does not appear to be a git repository|not a git repository|is this a git repository",
        "{repo} is not a git repository. Give the repository's top folder, or its clone address.",
    ),
    (
        r"repository .*not found|returned error: 404",
        "There is no repository at {repo}, or the credential may not see it. Check the address and the credential.",
    ),
    (
        r"resolve host|connect to|Connection (refused|reset|closed|timed out)|did not finish|too slow|Empty reply"
        r"|returned error: 5\d\d|unreachable|recv error|SSL_read|hung up",
        "{repo} " + _UNREACHABLE,
    ),
)


def explained(said: str, repo: str, credential: str | None, known_hosts: Path) -> str:
    # The address may hold any of the words that are looked for.
    words = said.replace(repo.rstrip("/"), "")
    cause = next((text for sign, text in _CAUSES if re.search(sign, words, re.I)), "Git cannot work with {repo}.")
    return quoting(cause.format(repo=repo, credential=credential, known_hosts=known_hosts), said)


def unreachable(place: str) -> str:
    return f"{place} {_UNREACHABLE}"


def untrusted(place: str) -> str:
    return _UNTRUSTED.format(repo=place)


def is_outage(explanation: str) -> bool:
    return explanation.partition("\n")[0].endswith(_UNREACHABLE)


def quoting(cause: str, said: str) -> str:
    return f"{cause}\nGit said: {clipped(said, 1500)}"


def shallow(repo: str) -> str:
    return f"{repo} is a shallow clone, which lacks part of its history. Run `git fetch --unshallow` in it."
