"""Finding queues and documents."""

import pytest

from domo_contracts import limits


async def found(op, q, **filters):
    return [queue["id"] for queue in await op.items("/queues", q=q, **filters)]


@pytest.mark.slow
async def test_queues_are_found_as_people_type(op, sandbox):
    basket = await op.start("Round totals in src/checkout_total.py", title="Mend the basket")
    await (await sandbox.turn()).deliver("Wrote two stories about rounding.")
    foreign = await op.propose("购物车的总价不对", "Исправить КОРЗИНУ", "हिन्दी में", title="Crème brûlée, Straße & C++")
    numbered = await op.propose(f"As in ticket {basket}", title="O'Brien's list")

    wanted = {
        basket: ["BASKET", "bas", "baskets", "story", "mend checkout stories", "checkout_total.py", f"#{basket}"],
        foreign: ["creme", "BRU\u0302LE", "strasse", "корзин", "物车", "总", "购物车的总价", "हिन्दी", "c++ & crème"],
        numbered: ["o'brien", "O\u2019Brien", "list:* | !(ticket) <-> \\ ' \" %"],
    }
    for queue, searches in wanted.items():
        for search in searches:
            assert await found(op, search) == [queue], search
    for search in ("basket crème", "asket", "车物", "हद", "&|!", "%", "#999", "9" * 40):
        assert await found(op, search) == [], search
    assert await found(op, str(basket), limit=1) == [numbered, basket]
    assert await found(op, "basket", state="proposed") == []

    await op.patch(f"/queues/{numbered}", title="Pears")
    assert (await found(op, "pear"), await found(op, "brien")) == ([numbered], [])
    await op.patch(f"/queues/{numbered}", steps=["Plums"])
    assert (await found(op, "plum"), await found(op, "ticket")) == ([numbered], [])


async def test_documents_are_found_by_their_name_and_current_text(op, world):
    await world.add_project("bakery")
    await op.put("/projects/shop/documents/plan", text="Sell pears.")
    await op.put("/projects/shop/documents/plan", text="Große " * 500 + "\n\nFill the <b>Basket</b>.\n" + "end " * 99)
    await op.put("/projects/bakery/documents/bread-plan", text="A basket of bread.")

    bread, plan = await op.items("/search/documents", q="baskets plan", limit=1)
    assert bread == {"project": "bakery", "name": "bread-plan", "excerpt": "A basket of bread."}
    assert "Große Fill the <b>Basket</b>. end" in plan["excerpt"]
    assert plan["excerpt"][0] == plan["excerpt"][-1] == "…"
    assert await op.items("/search/documents", q="pears") == []
    assert await op.items("/search/documents", q="basket", project="bakery") == [bread]
    await op.delete("/projects/bakery")
    assert await op.items("/search/documents", q="basket") == [plan]

    distinct = "".join(chr(0x20000 + number * number % 40_009) for number in range(limits.DOCUMENT_CHARS - 3000))
    await op.put("/projects/shop/documents/huge", text=f"needle {'x' * 2900} {distinct}")
    assert [hit["name"] for hit in await op.items("/search/documents", q="needle")] == ["huge"]
