"""A program that was written against a release keeps working."""

import pytest

from tests.compatibility import commands, conversation, openapi
from tests.compatibility.releases import each_release, losses, read
from tests.hub.members import room  # noqa: F401


@each_release
async def test_both_apis_and_the_rooms_frames_are_honoured(release, room):  # noqa: F811
    for name, url in (("gateway", room.world.url), ("door", room.world.door_url)):
        served = await room.operator.get(f"{url}/openapi.json")
        assert list(openapi.breaks(read(release / f"{name}.openapi.json"), served)) == []

    recorded = read(release / "room.json")
    assert list(losses(recorded, await conversation.played(room, recorded), free={"at", "detail"})) == []


@each_release
def test_every_command_option_and_setting_is_honoured(release):
    assert list(commands.breaks(read(release / "commands.json"), commands.described())) == []
    assert set(read(release / "settings.json")) - commands.settings() == set()


def schema(document, name):
    return document["components"]["schemas"][name]


def field(document, name, key):
    return schema(document, name)["properties"][key]


def listing(document):
    return document["paths"]["/api/v1/queues"]["get"]


@each_release
@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda new: new["paths"].pop("/api/v1/inbox"), "GET /api/v1/inbox is gone"),
        (lambda new: listing(new)["parameters"].clear(), "GET /api/v1/queues.project is gone"),
        (lambda new: listing(new)["responses"].pop("200"), "no longer answers 200"),
        (lambda new: listing(new)["responses"].update({"418": {"x-codes": ["unauthorized"]}}), "another status"),
        (lambda new: schema(new, "NewProject")["required"].append("check"), "projects.check is needed"),
        (lambda new: field(new, "NewProject", "name").update(maxLength=2), "name has a tighter maxLength"),
        (lambda new: field(new, "NewProject", "name").update(type="integer"), "name no longer takes string"),
        (lambda new: field(new, "NewProject", "audit").update(default=True), "audit has another default"),
        (lambda new: schema(new, "Queue")["properties"].pop("title"), "200.title is gone"),
        (lambda new: schema(new, "Queue")["required"].remove("title"), "200.title may be missing"),
        (lambda new: field(new, "Queue", "id").update(type="string"), "200.id may now be string"),
        (lambda new: schema(new, "QueueState")["enum"].remove("paused"), "state has lost the value paused"),
        (lambda new: schema(new, "QueueState")["enum"].append("dreaming"), None),
        (lambda new: schema(new, "Queue")["properties"].update(mood={"type": "string"}), None),
        (lambda new: field(new, "NewProject", "name").pop("maxLength", None), None),
    ],
)
def test_a_break_of_an_api_is_noticed_and_an_addition_is_not(release, change, complaint):
    change(new := read(release / "gateway.openapi.json"))

    found = list(openapi.breaks(read(release / "gateway.openapi.json"), new))

    assert any(complaint in each for each in found) if complaint else found == []


@each_release
def test_a_break_of_a_command_is_noticed(release):
    new = read(release / "commands.json")
    del new["domo inbox"], new["domo queues add"]["options"]["--cap"]
    new["domo up"]["options"]["--port"]["variable"] = "DOMO_GATE"
    new["domo logout"]["arguments"].append({"required": True})

    assert sorted(commands.breaks(read(release / "commands.json"), new)) == [
        "domo inbox is gone",
        "domo logout needs argument 1",
        "domo queues add has lost --cap",
        "domo up takes less for --port",
    ]


def test_a_lost_or_changed_value_is_noticed():
    old = {"kept": [{"a": 1, "at": 1}], "changed": [1], "shorter": [1, 2], "lost": None}
    new = {"kept": [{"a": 1, "at": 2, "more": 3}], "changed": [2], "shorter": [1]}

    assert list(losses(old, new, free={"at"})) == [
        "/changed/0 was 1, and is 2",
        "/shorter was [1, 2], and is [1]",
        "/lost is gone",
    ]
