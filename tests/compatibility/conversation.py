"""A conversation on the room's socket, as data: what each side does, and the frames that a member then hears."""


def _says(member, frame_type, /, **fields):
    return {"member": member, "says": {"type": frame_type, **fields}}


def _hears(member, frame_type):
    return {"member": member, "hears": {"type": frame_type}}


def _operator(method, path, **body):
    return {"operator": [method, path, body]}


SCRIPT = (
    _operator("patch", "/room", turn_limit=2),
    {"joins": "ada"},
    {"joins": "bo"},
    _operator("post", "/room/messages", client_id="o1", text="Buongiorno, 世界 🌍"),
    _hears("ada", "message"),
    _hears("bo", "message"),
    _says("ada", "ack", seq=1),
    _says("ada", "status", state="thinking", seq=1),
    _says("ada", "send", client_id="a1", text="Good morning.\r\nWhat is to do?"),
    _hears("ada", "sent"),
    _hears("bo", "message"),
    _says("ada", "send", client_id="a1", text="A repeat."),
    _hears("ada", "sent"),
    _says("bo", "send", client_id="b1", text="[SILENT]"),
    _hears("bo", "sent"),
    _says("bo", "a type of tomorrow"),
    _says("bo", "send", client_id="b2", text="Nothing yet.", a_field_of_tomorrow=True),
    _hears("bo", "sent"),
    _hears("ada", "message"),
    _hears("ada", "state"),
    _says("ada", "send", client_id="a2", text="One too many."),
    _hears("ada", "error"),
    _operator("post", "/room/held/1/release"),
    _hears("ada", "sent"),
    _hears("bo", "message"),
    _says("bo", "request", client_id="b3", kind="approval", text="May I?", choices=["yes", "no"]),
    _hears("bo", "requested"),
    _operator("post", "/room/requests/1/answer", text="yes"),
    _hears("bo", "answer"),
    _says("bo", "settle", client_id="b3"),
    _hears("bo", "settled"),
    _says("bo", "ack", seq=99),
    _hears("bo", "error"),
    _says("bo", "send", client_id="b4", text=" "),
    _hears("bo", "error"),
    _operator("delete", "/agents/bo/token"),
    _hears("bo", "error"),
    {"member": "bo", "closed": None},
)


async def played(room, script):
    """The script, with the frames that came this time."""
    members, log = {}, []
    for line in script:
        match line:
            case {"operator": [method, path, body]}:
                await getattr(room.operator, method)(path, **body)
                log.append(line)
            case {"joins": name}:
                members[name] = await room.join(name)
                log.append(line | {"welcome": members[name].welcome})
            case {"member": name, "says": {"type": frame_type, **fields}}:
                await members[name].put(frame_type, **fields)
                log.append(line)
            case {"member": name, "hears": {"type": frame_type}}:
                log.append(line | {"hears": await members[name].next(frame_type)})
            case {"member": name, "closed": _}:
                log.append(line | {"closed": await members[name].close_code()})
    return log
