import socket

import pytest

from domo_cli.stack.ports import free_port
from domo_contracts.errors import RepositoryUnusable
from domo_runtime.git import Git
from domo_train.remotes.addresses import Http
from domo_train.remotes.credentials import over_http
from tests.support.repositories import git
from tests.train.hosts import https_host, ssh_host, ssh_key

pytestmark = pytest.mark.slow

TOKEN = "tok-3n$'x"


async def refusal(shop, repo, secret=None):
    if secret:
        await shop.operator.put("/secrets/tried", value=secret)
    problem = await shop.operator.refused("POST", "/projects", name="no", repo=repo, credential=secret and "tried")
    assert problem["code"] == "repository_unusable", problem
    return problem["detail"].partition("\n")[0]


def is_on_disk(shop, text):
    files = (shop.world.wiring.home.path / "train").rglob("*")
    return any(text.encode() in path.read_bytes() for path in files if path.is_file())


async def test_landing_over_https_waits_for_the_vault(shop, https, remote):
    await shop.operator.put("/secrets/forge", value=f"{TOKEN}\n")
    assert (await shop.open(f"{https.url}/shop.git", credential="forge"))["base"] == "main"
    (queue,) = await shop.work({"tea": "green"})
    check = await shop.check()
    await shop.world.restart("vault")
    checked = await shop.end(check)

    assert "vault is locked" in await shop.obstacle(queue, "vault_locked")
    await shop.operator.log_in()
    assert await shop.landed(queue) == checked == git(remote, "rev-parse", "main")
    assert await shop.checks(queue) == 1
    assert not is_on_disk(shop, TOKEN)


async def test_each_failure_over_https_is_named(shop, https, monkeypatch):
    url = f"{https.url}/shop.git"
    assert "asks for a credential" in await refusal(shop, url)
    assert "refuses the credential" in await refusal(shop, url, "someone:wrong:token")
    assert "someone:wrong:token" in https.logins
    assert "no repository at" in await refusal(shop, f"{https.url}/other.git", TOKEN)
    assert "like an SSH key" in await refusal(shop, url, "-----BEGIN\nkey")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        assert "is unreachable" in await refusal(shop, f"https://127.0.0.1:{port}/ssl.git")
    monkeypatch.delenv("GIT_SSL_CAINFO")
    assert "no trusted TLS connection" in await refusal(shop, url, TOKEN)


async def test_a_token_does_not_follow_a_redirect_to_another_host(shop, https, pem, tmp_path):
    with https_host(tmp_path, pem, https.login) as other:
        https.moved_to, other.advertises_to_all = other.url, True
        await shop.operator.put("/secrets/forge", value=TOKEN)
        body = {"name": "shop", "repo": f"{https.url}/shop.git", "credential": "forge"}
        reply = await shop.operator.http.post("/projects", json=body)
    assert other.logins <= {""}
    assert "redirects" in reply.json()["detail"]


async def test_a_push_whose_answer_is_lost_lands_once(shop, https, remote):
    await shop.operator.put("/secrets/forge", value=TOKEN)
    await shop.open(f"{https.url}/shop.git", credential="forge")
    https.fails_after_push = True
    (queue,) = await shop.work({"tea": "green"})
    checked = await shop.pass_check()

    assert "not known whether the push went through" in await shop.obstacle(queue)
    assert await shop.stage(queue) == "pushing"
    assert (await shop.operator.refused("POST", f"/queues/{queue}/cancel"))["code"] == "push_begun"
    await shop.world.stop("train")
    https.down = False
    await shop.world.start("train")
    assert await shop.landed(queue) == checked == git(remote, "rev-parse", "main")


async def test_landing_over_ssh_and_each_failure(shop, remote, tmp_path):
    key, stranger, host_key = (ssh_key(tmp_path / name) for name in ("key", "stranger", "host"))
    port = free_port()
    async with ssh_host(port, host_key, key) as host:
        url = f"{host}{remote}"
        await shop.operator.put("/secrets/deploy", value=key.read_text())
        await shop.open(url, credential="deploy")
        (queue,) = await shop.work({"tea": "green"})
        assert await shop.pass_check() == await shop.landed(queue) == git(remote, "rev-parse", "main")
        assert not is_on_disk(shop, key.read_text().splitlines()[3])

        assert "needs a credential" in await refusal(shop, url)
        assert "not a private key" in await refusal(shop, url, (tmp_path / "key.pub").read_text())
        assert "refuses the key in secret tried" in await refusal(shop, url, stranger.read_text())
        assert "not a git repository" in await refusal(shop, f"{url}.missing", key.read_text())
        # The scp form, which takes a port only in brackets.
        login, _, _ = host.removeprefix("ssh://").partition("@")
        await shop.open(f"{login}@[127.0.0.1:{port}]:{remote}", name="scp", credential="deploy")
    async with ssh_host(port, stranger, key):
        changed = await refusal(shop, url, key.read_text())
    assert "host key" in changed
    assert str(shop.world.wiring.home.path / "train/known_hosts") in changed


def test_a_token_is_not_offered_over_plain_http_beyond_loopback(tmp_path):
    """It only builds git's configuration, so nothing is sent anywhere."""
    for host in ("forge.invalid", "localhost.invalid", "127.0.0.1.invalid"):
        with pytest.raises(RepositoryUnusable, match="plain HTTP"):
            over_http(Git(tmp_path), Http(f"http://{host}/shop.git"), TOKEN)
    for host in ("localhost", "127.0.0.1:3000", "[::1]"):
        assert over_http(Git(tmp_path), Http(f"http://{host}/shop.git"), TOKEN).env["DOMO_PASSWORD"] == TOKEN
