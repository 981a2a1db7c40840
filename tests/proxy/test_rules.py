"""Rules, addresses and presets, as pure functions. Nothing here connects."""

from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domo_contracts.addresses import kind_of
from domo_contracts.agent_hosts import own_server, vendor_hosts
from domo_contracts.agents import Agent
from domo_contracts.ecosystems import PRESETS, presets_for
from domo_contracts.hosts import Endpoint, is_listed, may_connect, tidy

KINDS = {
    "public": "1.1.1.1 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 223.255.255.255 2606:4700::1 "
    "::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::",
    "loopback": "127.0.0.1 127.255.255.254 ::1 ::ffff:127.0.0.1 ::ffff:7f00:1 64:ff9b::7f00:1 2002:7f00:1::",
    "private": "10.0.0.0 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fc00::1 fd12::1 fec0::1 ::ffff:10.0.0.1 "
    "64:ff9b::a00:1 64:ff9b:1::1 2002:c0a8:101::1",
    "link-local": "169.254.169.254 fe80::1 fd00:ec2::254 100.100.100.200 168.63.129.16 ::ffff:a9fe:a9fe "
    "64:ff9b::a9fe:a9fe",
    "multicast": "224.0.0.1 239.255.255.250 ff02::1",
    "reserved": "0.0.0.0 0.1.2.3 255.255.255.255 240.0.0.1 198.18.0.1 192.0.0.192 192.0.2.1 :: ::7f00:1 ::ffff:0:0 "
    "::ffff:0:a00:1 2001::1 2001:db8::1 100::1 4000::1",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_listed_name_opens_only_public_addresses(kind):
    for address in map(ip_address, KINDS[kind].split()):
        assert kind_of(address) == kind, address
        for wide in (["*"], ["example.org"], ["0.0.0.0/0", "::/0"]):
            assert may_connect(wide, address, 443) == (kind == "public"), (address, wide)
        assert may_connect(tidy([str(address)]), address, 443), address


@pytest.mark.parametrize(
    ("typed", "rules"),
    [
        ("PyPI.org.", "pypi.org"),
        ("\ufeff  https://PyPI.org/simple/?q=1#x\r\n", "pypi.org"),
        ("pypi.org/simple", "pypi.org"),
        ("“pypi.org”, <a.org>;\u00a0b.org\u200b pypi.org", "pypi.org a.org b.org"),
        ("git+https://example.org:08443/a.git", "example.org:8443"),
        ("Bücher.example faß.de", "xn--bcher-kva.example xn--fa-hia.de"),
        (".example.org *.BÜCHER.example:81", "*.example.org *.xn--bcher-kva.example:81"),
        ("10.0.0.5/32 10.0.0.0/8:5432 http://10.0.0.6/8/", "10.0.0.5 10.0.0.0/8:5432 10.0.0.6"),
        ("FD00:0::1 [fd00::2] http://[fd00::3]:81/ [fd00::/8]:81", "fd00::1 fd00::2 [fd00::3]:81 [fd00::/8]:81"),
        ("::ffff:10.0.0.5", "10.0.0.5"),
        ("PyPI npm:4873", "pypi.org files.pythonhosted.org npm:4873"),
        ("* *:22", "* *:22"),
        (" \n", ""),
    ],
)
def test_a_rule_as_people_type_it(typed, rules):
    assert tidy([typed]) == tidy(rules.split()) == rules.split()


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("example.org:0", "port from 1"),
        ("example.org:https", "port from 1"),
        ("a..org", "neither"),
        ("fe80::1%eth0", "neither"),
        ("\ud800.org", "neither"),
        ("pypi.*", "first part"),
        ("*example.org", "first part"),
        ("10.0.0.*", "first part"),
        ("*.10.0.0.1", "cannot have"),
        ("10.0.0.5/8", "Write 10.0.0.0/8"),
        ("10.0.0.0/33", "not a range"),
        ("https://me:hunter2@example.org/", "^'example.org/' must not hold a user"),
        (" ".join(f"h{number}.org" for number in range(201)), "200 hosts"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_mistake_in_a_rule_is_named(typed, message):
    with pytest.raises(ValueError, match=message):
        tidy([typed])


@pytest.mark.parametrize(
    "host", ["127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.0x1", "\uff11\uff12\uff17.1"]
)
def test_an_odd_spelling_of_an_address_is_no_name(host):
    with pytest.raises(ValueError, match="usual form"):
        Endpoint.parse(f"{host}:80")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"a0.:/*[]@-_é ", "10.0.0.0", "::", "ffff", "http://", "8", "npm"]), max_size=7))
def test_what_is_stored_reads_back_the_same(pieces):
    try:
        rules = tidy(["".join(pieces)])
    except ValueError:
        return
    assert tidy(rules) == rules


@pytest.mark.parametrize(
    ("rule", "opens", "leaves"),
    [
        ("a.org", "a.org:443 A.ORG.:80", "a.org:22 x.a.org:443 xa.org:443 a.org.x.org:443"),
        ("*.a.org:81", "x.a.org:81 y.x.a.org:81", "a.org:81 xa.org:81 x.a.org:443"),
        ("*", "a.org:443 1.1.1.1:80", "a.org:22 10.0.0.1:443 [::1]:443"),
        ("10.1.0.0/16:81", "10.1.2.3:81 [::ffff:10.1.2.3]:81", "10.2.0.0:81 10.1.2.3:80 a.org:81"),
    ],
)
def test_what_a_rule_opens(rule, opens, leaves):
    assert [each for each in f"{opens} {leaves}".split() if is_listed([rule], Endpoint.parse(each))] == opens.split()


@pytest.mark.parametrize("asked", ["a.org:443", "a.org:80", "a.org:81", "npm:80", "[fd00::1]:443", "[fd00::1]:81"])
def test_the_rule_that_is_offered_opens_what_was_asked_for(asked):
    endpoint = Endpoint.parse(asked)
    assert is_listed(tidy([endpoint.rule]), endpoint)


def test_presets_are_found_by_the_best_sign_and_not_in_other_peoples_code():
    paths = ["pyproject.toml", "uv.lock", "web/package.json", "vendor/x/go.mod", "src/App.csproj", "Cargo.lock.md"]
    assert presets_for(paths) == {"pypi": "uv.lock", "npm": "web/package.json", "nuget": "src/App.csproj"}
    assert all(tidy([name]) == preset.hosts.split() for name, preset in PRESETS.items())


def test_an_agent_reaches_its_own_vendor_and_not_the_relays_server():
    def reach(harness, *variables, **fields):
        given = {"model": None, "base_url": None, "command": None, "created_at": 0, **fields}
        agent = Agent(name="a", harness=harness, secrets=dict.fromkeys(variables, "key"), **given)
        return [*vendor_hosts(agent), *filter(None, [own_server(agent)])]

    assert "chatgpt.com:443" in reach("codex", "CODEX_LOG_IN")
    assert "api.anthropic.com:443" in reach("claude", "CLAUDE_CODE_OAUTH_TOKEN")
    assert "chatgpt.com:443" not in reach("claude", "CLAUDE_CODE_OAUTH_TOKEN")
    assert reach("acp", "OPENROUTER_API_KEY", preset="hermes") == ["openrouter.ai:443"]
    assert reach("command") == []
    assert reach("command", base_url="http://Models.lan:11434/v1") == [Endpoint("models.lan", 11434)]
    assert reach("codex", "OPENAI_API_KEY", base_url="http://models.lan:11434/v1") == []
