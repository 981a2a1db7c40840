"""Which IP addresses belong to the public internet.

The ranges are spelled out, because what `ipaddress` calls global differs from one Python to the next.
"""

from enum import StrEnum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

Address = IPv4Address | IPv6Address
Range = IPv4Network | IPv6Network


class AddressKind(StrEnum):
    PUBLIC = "public"
    LOOPBACK = "loopback"
    PRIVATE = "private"
    LINK_LOCAL = "link-local"
    """Where clouds hand out a machine's credentials."""
    MULTICAST = "multicast"
    RESERVED = "reserved"


_RANGES = [
    (ip_network(text), kind)
    for kind, texts in {
        AddressKind.LOOPBACK: "127.0.0.0/8 ::1/128",
        # With AWS's service for IPv6, Alibaba's and Azure's, which lie in other ranges.
        AddressKind.LINK_LOCAL: "169.254.0.0/16 fe80::/10 fd00:ec2::/32 100.100.100.200/32 168.63.129.16/32",
        AddressKind.PRIVATE: "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 fec0::/10 64:ff9b:1::/48",
        AddressKind.MULTICAST: "224.0.0.0/4 ff00::/8",
        AddressKind.RESERVED: "0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 "
        "203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 3fff::/20",
        AddressKind.PUBLIC: "0.0.0.0/0 2000::/3",
    }.items()
    for text in texts.split()
]
_NAT64 = ip_network("64:ff9b::/96")


def unmapped(address: Address) -> Address:
    """To the kernel, `::ffff:10.0.0.1` is `10.0.0.1`."""
    return (address.ipv4_mapped if isinstance(address, IPv6Address) else None) or address


def kind_of(address: Address) -> AddressKind:
    """An IPv6 address that leads to an IPv4 address is of that one's kind."""
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return next((kind for network, kind in _RANGES if address in network), AddressKind.RESERVED)


def is_meant(address: Address, listed: Range) -> bool:
    """A range as wide as 0.0.0.0/0 does not stand for the special ones that happen to lie in it."""
    if address not in listed:
        return False
    kind = kind_of(address)
    own = (network for network, its_kind in _RANGES if its_kind == kind and address in network)
    return (
        kind == AddressKind.PUBLIC
        or listed.num_addresses == 1
        or any(listed.prefixlen >= network.prefixlen for network in own)
    )
