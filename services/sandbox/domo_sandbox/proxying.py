"""The variables that send a caged program's traffic through egress."""

from urllib.parse import urlsplit

from domo_sandbox.settings import SandboxSettings

LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
"""A worker's own servers are there, so programs go there directly. Many servers print the last as their address."""


def proxy_variables(settings: SandboxSettings, password: str) -> dict[str, str]:
    egress, door = urlsplit(settings.egress_url), urlsplit(settings.door_url)
    direct = dict.fromkeys([*LOOPBACK, str(door.hostname), str(egress.hostname)])
    proxy = f"{egress.scheme}://run:{password}@{egress.netloc}"
    usual = {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": ",".join(direct)}
    return {
        **usual,
        **{name.lower(): value for name, value in usual.items()},
        # Node's own `fetch`, and Yarn from version 2 on, do not heed those by themselves.
        "NODE_USE_ENV_PROXY": "1",
        "YARN_HTTPS_PROXY": proxy,
        "YARN_HTTP_PROXY": proxy,
    }
