"""How much one run may use."""

from typing import Annotated

from pydantic import Field

from domo_contracts.runs import EndCause

MEGABYTE = 2**20
MEMORY_MB, PROCESSES, DISK_MB, OUTPUT_MB = 8192, 4096, 20_480, 1024
"""A project's defaults."""
SETTINGS = {
    EndCause.MEMORY_LIMIT: "memory_mb",
    EndCause.PROCESS_LIMIT: "processes",
    EndCause.DISK_LIMIT: "disk_mb",
    EndCause.OUTPUT_LIMIT: "output_mb",
}
"""How a run ends that passes a limit, and the project's field that sets that limit."""

Megabytes = Annotated[int, Field(ge=1, le=2**24)]
Processes = Annotated[int, Field(ge=1, le=32_768)]
