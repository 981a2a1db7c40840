import os

import pytest

from domo_contracts import limits
from domo_contracts.errors import InvalidInput, NotFound
from domo_contracts.repositories import DiffQuery
from domo_train.repositories.diffs import read_diff
from tests.support.repositories import commit, git


async def pages(yard, **query):
    head, found = yard.hand_over(), []
    while not found or found[-1].next:
        after = found[-1].next if found else None
        found.append(await read_diff(yard.repository, yard.base, head, DiffQuery(after=after, **query)))
        found[-1].model_dump_json()
    return found


async def test_every_kind_of_file_gets_its_own_patch_on_any_page(yard):
    git(yard.agent, "mv", "menu.txt", "zuppa è.txt")
    (yard.agent / ".gitignore").unlink()
    (yard.agent / ".gitignore").symlink_to("elsewhere")
    (yard.agent / os.fsdecode(b"latin-\xe8")).write_bytes(b"caff\xe8\n")
    files = {"-*:\t\n": "diff --git a/x b/x\n", "a.c": "dot\n", "a/b": "slash\n", "logo": "\0\1", "void": ""}
    commit(yard.agent, files)

    (whole,) = await pages(yard)
    items = {item.path: item for item in whole.items}
    assert list(items) == ["-*:\t\n", ".gitignore", "a.c", "a/b", "latin-\\xe8", "logo", "void", "zuppa è.txt"]
    assert (whole.files, whole.additions, whole.deletions) == (8, 5, 1)
    assert (items["zuppa è.txt"].change, items["zuppa è.txt"].old_path) == ("renamed", "menu.txt")
    assert [path for path, item in items.items() if item.binary] == ["logo"]
    assert items["latin-\\xe8"].patch.endswith("+caff\ufffd\n")
    assert items["a/b"].patch.endswith("+slash\n")
    assert "-*.env\n" in items[".gitignore"].patch
    assert "+elsewhere" in items[".gitignore"].patch
    assert [item for page in await pages(yard, limit=1) for item in page.items] == whole.items
    assert (await pages(yard, path="latin-\\xe8"))[0].items == [items["latin-\\xe8"]]
    with pytest.raises(NotFound, match="does not change 'a'"):
        await pages(yard, path="a")


async def test_a_reply_is_bounded_and_only_a_file_over_the_limit_is_cut(yard):
    half = "x\n" * (limits.PATCH_BYTES // 5)
    commit(yard.agent, {"a": half, "b": half, "c": "y" * 4 * limits.PATCH_BYTES, "d": "small"})
    found = await pages(yard)
    assert [[(item.path, item.truncated) for item in page.items] for page in found] == [
        [(path, path == "c")] for path in "abcd"
    ]
    assert len(found[2].items[0].patch) == limits.PATCH_BYTES

    commit(yard.agent, {"e": "more"})
    for cursor in (found[0].next, "nonsense"):
        with pytest.raises(InvalidInput, match="after"):
            await read_diff(yard.repository, yard.base, yard.hand_over(), DiffQuery(after=cursor))
