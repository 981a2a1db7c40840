import pytest

from domo_contracts.errors import RepositoryUnusable
from domo_train.submodules.addresses import remote_for, resolved
from domo_train.submodules.fetching import Fetcher
from domo_train.submodules.store import Module
from tests.repositories.stories import TOKEN, add_project, begin, clone_of, land, link, publish, sent_back
from tests.support.repositories import bare_remote, commit, git
from tests.train.hosts import https_host
from tests.train.yard import project

HTTPS, SSH = "https://forge.test/team/shop.git", "git@forge.test:team/shop.git"


@pytest.mark.parametrize(
    ("home", "url", "repo", "with_credential"),
    [
        (HTTPS, "../lib.git", "https://forge.test/team/lib.git", True),
        (HTTPS, "https://me@Forge.test:443/x/lib", "https://forge.test/x/lib", True),
        (HTTPS, "git@forge.test:x/lib.git", "https://forge.test/x/lib.git", True),
        (HTTPS, "https://forge.test:8443/lib", "https://forge.test:8443/lib", False),
        (HTTPS, "http://forge.test/lib", "http://forge.test/lib", False),
        (HTTPS, "https://forge.test@other.test/lib", "https://other.test/lib", False),
        (HTTPS, "https://forge.test.other.test/lib", "https://forge.test.other.test/lib", False),
        (HTTPS, "../../../other.test/lib", "https://other.test/lib", False),
        (SSH, "../../x/lib.git", "git@forge.test:x/lib.git", True),
        (SSH, "https://forge.test/x/lib.git", "git@forge.test:x/lib.git", True),
        ("/srv/shop/", "./../lib", "/srv/lib", False),
    ],
)
def test_the_credential_goes_only_to_the_projects_server(home, url, repo, with_credential):
    remote = remote_for(project(repo=home, credential="forge"), resolved(url, home))
    assert (remote.repo, remote.credential == "forge") == (repo, with_credential)


@pytest.mark.parametrize(
    "url", ["git@other.test:lib", "ext::sh -c x", "git://forge.test/lib", "-oProxyCommand=x", "lib"]
)
def test_other_addresses_are_refused(url):
    with pytest.raises(RepositoryUnusable):
        remote_for(project(repo=SSH, credential="forge"), url)


@pytest.mark.slow
async def test_a_queue_can_move_a_submodule_only_to_what_its_remote_has(world, remote_agent, https, remote, pem):
    folder, agent, train = world.folder, await remote_agent("ada"), world.services["train"]
    lib, public, private = (bare_remote(folder / f"{name}.git", {name: name}) for name in ("lib", "public", "private"))
    tips = {each: git(each, "rev-parse", "main") for each in (lib, public, private)}
    with https_host(folder, pem, "") as other:
        link(clone_of(lib), "inner", f"{other.url}/public.git", tips[public])
        link(clone_of(lib), "folder", str(private), tips[private])
        link(clone_of(remote), "lib", "../lib.git", publish(lib))
        base = publish(remote)
        await add_project(world, f"{https.url}/shop.git")
        queue = await begin(world, agent)
        shop = project(repo=f"{https.url}/shop.git", credential="forge")
        repository = await train.repositories.of(shop.id)

        found = await Fetcher(train, shop, repository, base).fetch(base)
        assert [(item.parent, item.path) for item in found.items] == [(".", "lib"), ("lib", "inner")]
        assert found.problems == [f"`lib/folder`: {private} is a folder, which a repository on a server may not name."]
        assert other.logins == {""}
        assert f"x-access-token:{TOKEN}" in https.logins
        other.logins.clear()

        unpublished = commit(clone_of(lib), {"lib": "newer"})
        link(agent.folder, "lib", "../lib.git", unpublished)
        link(agent.folder, "local", str(private), tips[private])
        link(agent.folder, "foreign", f"{other.url}/private.git", tips[private])
        link(agent.folder, "sibling", "../private.git", tips[private])
        head = await agent.push({})
        said = await sent_back(world, agent, queue)
        assert f"Submodule `lib`: no branch or tag of {https.url}/lib.git has commit {unpublished[:12]}" in said
        assert said.count("is not on the project's own server") == 2
        assert "sibling" not in said
        found = await Fetcher(train, shop, repository, base).fetch(head)
        (sibling,) = found.items
        shown = await (await Module.with_key(train.repositories, shop.id, sibling.key)).shown()
        assert shown == [f"refs/pinned/{tips[private]}"]
        assert "not served" in await agent.git("ls-remote", f"{agent.git_url()}/modules/{sibling.key}", fails=True)
        assert (other.logins, git(remote, "rev-parse", "main")) == (set(), base)

    git(clone_of(lib), "push", "--quiet", "origin", "main")
    await agent.git("rm", "local", "foreign")
    await agent.push({})
    await land(world, agent, queue)
    assert git(remote, "rev-parse", "main:lib") == unpublished
