"""Hosts that were refused or are suggested, each with the command that allows it."""

import shlex
from collections.abc import Iterable, Iterator

from rich.text import TextType

from domo_cli.terminal import indented, plain
from domo_contracts.egress import ProjectHosts
from domo_contracts.refused_hosts import RefusedHost
from domo_contracts.wording import times


def _allowing(project: str, rules: Iterable[str]) -> TextType:
    return plain(f"  $ domo hosts allow {project} {shlex.join(rules)}", "bold")


def refused(project: str, hosts: Iterable[RefusedHost]) -> Iterator[TextType]:
    for host in hosts:
        caution = f" It is {host.caution}." if host.caution else ""
        yield indented(f"The proxy refused {host.label} {times(host.count)}.{caution}", "yellow")
        if host.allow:
            yield _allowing(project, host.allow)


def suggested(project: str, hosts: ProjectHosts) -> Iterator[TextType]:
    if hosts.suggested:
        yield plain("\nIts builds may need hosts that are not allowed yet:")
        for each in hosts.suggested:
            yield indented(f"{each.preset}, for {each.file}: {', '.join(each.hosts)}")
        yield _allowing(project, (each.preset for each in hosts.suggested))
    if hosts.problem:
        yield plain(f"\nNo hosts can be suggested yet. {hosts.problem}\nLater: domo hosts list {project}", "dim")
