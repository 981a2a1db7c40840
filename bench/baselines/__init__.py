"""What the product is compared with. Each module is a program, and imports nothing of ours."""

import asyncio
import json
from pathlib import Path
from typing import Any

from bench.figures import NotDone

FOLDER = Path(__file__).parent
PEERS = FOLDER.parents[1] / ".tools/peers/bin/python"


async def ask_peer(program: str, *arguments: object) -> Any:
    """Runs it in the peers' own environment, and returns the JSON that it prints last."""
    process = await asyncio.create_subprocess_exec(
        PEERS,
        FOLDER / f"{program}.py",
        *map(str, arguments),
        env={},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, errors = await process.communicate()
    if process.returncode:
        raise NotDone(f"{program} should finish: {errors.decode()[-2000:]}")
    return json.loads(out.splitlines()[-1])
