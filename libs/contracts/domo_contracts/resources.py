"""How much one run may use."""

from typing import Annotated

from pydantic import Field

MEMORY_MB, PROCESSES, DISK_MB, OUTPUT_MB = 8192, 4096, 20_480, 1024

Megabytes = Annotated[int, Field(ge=1, le=2**24)]
Processes = Annotated[int, Field(ge=1, le=32_768)]
