"""The hosts that a project's workers may reach: how a rule is written, and what it opens.

A rule and a worker's request are read by the same code, so that the two cannot understand a name differently.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from domo_contracts import limits
from domo_contracts.addresses import Address, AddressKind, Range, is_meant, kind_of, unmapped
from domo_contracts.ecosystems import PRESETS
from domo_contracts.values import gist

WEB_PORTS = {"http": 80, "https": 443}
"""What a rule without a port opens."""

_NAME_CHARS = 253
_LABEL = re.compile(r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
"""A resolver takes a name that ends in one, such as `127.1` or `0x7f000001`, for an address."""


def address_of(host: str) -> Address | None:
    with suppress(ValueError):
        return unmapped(ip_address(host))
    return None


def _host(text: str) -> str:
    """A name as DNS has it, or an address in its one spelling."""
    if "%" not in text and (address := address_of(text)):
        return str(address)
    if not text.isascii():
        import idna  # Its tables are large.

        with suppress(idna.IDNAError):
            text = idna.encode(text, uts46=True).decode()
    name = text.lower().removesuffix(".") if text.isascii() else ""
    labels = name.split(".")
    if len(name) > _NAME_CHARS or not all(map(_LABEL.fullmatch, labels)):
        raise ValueError("is neither a host's name nor an IP address")
    if _NUMBER.fullmatch(labels[-1]) and not address_of(name):
        raise ValueError("is not an IP address in the usual form, such as 10.0.0.5")
    return name


def _split(authority: str) -> tuple[str, int | None]:
    if found := re.fullmatch(r"\[([^\[\]]*:[^\[\]]*)\](?::(.*))?|([^:]*):([^:]*)", authority):
        host, port = found[1] or found[3], found[2] or found[4]
        if port and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
            raise ValueError("needs a port from 1 to 65535")
        return host, int(port) if port else None
    return authority, None


def _joined(host: str, port: int | None) -> str:
    if port is None:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int

    @classmethod
    def parse(cls, authority: str, default_port: int | None = None) -> "Endpoint":
        """Raises `ValueError` with the end of a sentence."""
        host, port = _split(authority)
        if (port := port or default_port) is None:
            raise ValueError("needs a port")
        return cls(_host(host), port)

    @classmethod
    def of_url(cls, url: str) -> "Endpoint":
        if not (found := re.match(r"(https?)://([^/?#]*)", url, re.IGNORECASE)):
            raise ValueError("is not an http:// or https:// URL")
        return cls.parse(found[2], WEB_PORTS[found[1].lower()])

    def __str__(self) -> str:
        return _joined(self.host, self.port)

    @property
    def rule(self) -> str:
        """The one to offer the operator for it."""
        usual = self.port in WEB_PORTS.values() and self.host not in PRESETS
        return _joined(self.host, None if usual else self.port)


@dataclass(frozen=True)
class Rule:
    hosts: str | Range
    """A name, `*.` and a name, `*`, or addresses."""
    port: int | None

    def __str__(self) -> str:
        hosts = self.hosts
        is_one = not isinstance(hosts, str) and hosts.num_addresses == 1
        return _joined(str(hosts[0] if is_one else hosts), self.port)

    def covers(self, endpoint: Endpoint) -> bool:
        if endpoint.port not in (WEB_PORTS.values() if self.port is None else [self.port]):
            return False
        address, hosts = address_of(endpoint.host), self.hosts
        if not isinstance(hosts, str):
            return address is not None and is_meant(address, hosts)
        if address:
            return hosts == "*" and kind_of(address) == AddressKind.PUBLIC
        return endpoint.host.endswith(hosts[1:]) if hosts.startswith("*") else endpoint.host == hosts


def _range(text: str) -> Range:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError("is not a range of addresses, such as 10.0.0.0/24") from None
    if network[0] != ip_address(text.partition("/")[0]):
        raise ValueError(f"is not the start of its range. Write {network}, or the address alone")
    return network


@lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    """Of a URL, only the host and the port count. Raises `ValueError` with the end of a sentence."""
    if not re.fullmatch(r"\[?[0-9a-fA-F.:]*[.:][0-9a-fA-F]*/[0-9]+\]?(:[0-9]*)?", text):
        text = re.split(r"[/?#\\]", re.sub(r"^[A-Za-z][A-Za-z0-9+.-]*://", "", text))[0]
        if "@" in text:
            raise ValueError("must not hold a user or a password")
    hosts, port = _split(text)
    if "/" in hosts:
        return Rule(_range(hosts), port)
    if hosts == "*":
        return Rule(hosts, port)
    wildcard, name = re.findall(r"^(\*?\.)?(.*)", hosts)[0]
    if "*" in name:
        raise ValueError("may have a * only as its first part, as in *.example.org")
    if address := address_of(name := _host(name)):
        if wildcard:
            raise ValueError("cannot have a *. Write a range of addresses as in 10.0.0.0/24")
        return Rule(ip_network(address), port)
    return Rule(f"*.{name}" if wildcard else name, port)


def is_listed(rules: Iterable[str], endpoint: Endpoint) -> bool:
    return any(parse_rule(rule).covers(endpoint) for rule in rules)


def may_connect(rules: Iterable[str], address: Address, port: int) -> bool:
    """To an address of a listed name. Whoever owns a name chooses its addresses, so it opens only public ones."""
    return kind_of(address) == AddressKind.PUBLIC or is_listed(rules, Endpoint(str(address), port))


def tidy(typed: Iterable[str]) -> list[str]:
    """Each rule once, in its one spelling, and a preset's hosts in place of its name."""
    text = "".join(character for character in " ".join(typed) if unicodedata.category(character) != "Cf")
    rules: dict[str, None] = {}
    for word in re.findall(r"""[^\s,;"'`<>\u2018\u2019\u201c\u201d]+""", text):
        try:
            rule = str(parse_rule(word))
        except ValueError as error:
            raise ValueError(f"{gist(word.rpartition('@')[2], 80)!r} {error}") from None
        rules |= dict.fromkeys(PRESETS[rule].hosts.split() if rule in PRESETS else [rule])
        if len(rules) > limits.HOSTS:
            raise ValueError(f"may hold {limits.HOSTS} hosts. A rule such as *.example.org covers many")
    return list(rules)


Hosts = Annotated[
    list[Annotated[str, StringConstraints(max_length=4096)]], Field(max_length=limits.HOSTS), AfterValidator(tidy)
]
