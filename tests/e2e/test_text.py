"""Text as people type it and as programs print it, from every way in to the page and the remote."""

import os
import subprocess

import httpx
import pytest

from tests.support.repositories import git

pytestmark = pytest.mark.slow

WORDS = "Crème 👩\u200d🔬 日本語 Привет مرحبا नमस्ते ไทย"
NAMES = ["cafe\u0301\nnoir", os.fsdecode(b"caf\xe9"), "🧺 日本語.md"]
WORKER = r"""
cat > $TMPDIR/prompt
printf 'nul\0 bad\377 split\342\202'; sleep 0.2; printf '\254 \033[31mred\r\n'
for name; do printf 'caf\351\r\n' > "$(printf "$name")"; done
git add --all
latin=$(printf 'Ren\351')
printf 'Cr\350me\r\n' | GIT_AUTHOR_NAME=$latin git -c i18n.commitEncoding=ISO-8859-1 commit --quiet --file -
for verb in note queues read; do ! domo-door $verb "$latin"; done
! echo "$latin" | domo-door write latin
{ printf '\357\273\277'; grep Cr $TMPDIR/prompt | tail -1 | sed 's/$/\r/'; } | domo-door write saved
domo-door deliver --brief "$(domo-door read saved)" --artifact '🧺 日本語.md'
"""
ODD = ("%00", "%ED%A0%80", "%E9", "%F0%9F%A7%BA%E2%80%AE", "%C2%B2")
PLACES = (
    *("/api/v1/queues?q=", "/api/v1/room/messages?q=", "/api/v1/projects?after=", "/api/v1/queues/1/diff?path="),
    *("/ui/queues?q=", "/ui/queues?after=", "/ui/room/search?q=", "/ui/why?commit=", "/ui/login?next="),
    *("/ui/projects/", "/ui/projects/shop?q=", "/ui/projects/shop/documents/", "/ui/queues/1/diff/file?path="),
)


def octal(name):
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(name))


async def test_text_in_any_script_and_bytes_that_are_no_text_arrive_whole(world):
    op = world.operator
    await world.start("sandbox")
    remote = await world.add_project(check="true", landing="auto")
    await op.post("/agents", name="odd", harness="command", command=["sh", "-ec", WORKER, "sh", *map(octal, NAMES)])

    queue = await op.start(f"\ufeff{WORDS}\r\n", title=f"\u00a0{WORDS}")
    landed = await op.until(queue, outcome="landed")

    assert landed["title"] == WORDS
    assert (await op.get("/projects/shop/documents/saved"))["text"] == f"{WORDS}\n"
    assert (await op.refused("GET", "/projects/shop/documents/latin"))["code"] == "not_found"
    output = "".join(entry["text"] for entry in await op.transcript(queue) if entry["kind"] == "output")
    assert output.startswith("nul� bad� split€ \x1b[31mred\r\n")
    assert output.count("is not UTF-8 text") == 4
    assert git(remote, "log", "-1", "--format=%e|%an|%s", "main") == "|René|Crème"
    for name in NAMES:
        assert subprocess.check_output(("git", "-C", remote, "show", f"main:{name}")) == b"caf\xe9\r\n"  # noqa: ASYNC221
    paths = [file["path"] for file in await op.items(f"/queues/{queue}/diff")]
    assert paths == [NAMES[0], "caf\\xe9", NAMES[2]]
    for word in ("cre\u0300me", "本語", "ПРИВЕТ", "مرحبا", "नमस्ते", "ไทย"):
        assert [found["id"] for found in await op.items("/queues", q=word)] == [queue], word

    session = {f"domo_{world.wiring.options.port}": op.http.headers["Authorization"].split()[1]}
    async with httpx.AsyncClient(base_url=world.url, headers=op.http.headers, cookies=session, trust_env=False) as http:
        for page, shown in (
            ("queues/1", WORDS),
            ("projects/shop/documents/saved", WORDS),
            ("queues/1/diff", NAMES[2]),
            ("runs/1", "nul� bad� split€ ␛[31mred"),
        ):
            assert shown in (await http.get(f"/ui/{page}")).text, page
        answers = {place + odd: (await http.get(place + odd)).status_code for place in PLACES for odd in ODD}
    assert {address: status for address, status in answers.items() if status not in (200, 404, 422)} == {}
