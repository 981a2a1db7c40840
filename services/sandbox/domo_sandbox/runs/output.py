"""Turns what one command prints into transcript entries, in bounded memory."""

import codecs
from collections.abc import Callable, Sequence

from domo_contracts.transcripts import Entry
from domo_runtime.redaction import Redactor
from domo_sandbox.runs.transcript import Transcript

END_CHARS = 20_000
EVENT_BYTES = 32 * 2**20
"""A longer line is not offered to the driver. A CLI's event can hold a whole file or an image."""


class _Plain:
    """One stream. It holds back whatever may be the start of a secret, until the rest has come."""

    def __init__(self, redactor: Redactor, show: Callable[[str], None]) -> None:
        self._redactor = redactor
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def feed(self, data: bytes | bytearray) -> None:
        if data:
            safe, self._held = self._redactor.split(self._held + self._decoder.decode(data))
            self._show(safe)

    def close(self) -> None:
        self._show(self._held + self._decoder.decode(b"", final=True))


class Output:
    def __init__(
        self,
        transcript: Transcript,
        read: Callable[[str], Sequence[Entry] | None] | None = None,
        on_any: Callable[[], None] = lambda: None,
    ) -> None:
        """`read` is a driver's. Without it, all output is plain."""
        self._transcript = transcript
        self._read = read
        self._on_any = on_any
        self._stdout = _Plain(transcript.redactor, self._show)
        self._stderr = _Plain(transcript.redactor, self._show)
        self._line = bytearray()
        self._overlong = False
        self.end = ""
        """The end of the plain output and of standard error, redacted."""

    def stderr(self, data: bytes) -> None:
        self._on_any()
        self._stderr.feed(data)

    def stdout(self, data: bytes) -> None:
        self._on_any()
        if self._read is None:
            self._stdout.feed(data)
            return
        if self._overlong:
            rest_of_line, newline, data = data.partition(b"\n")
            self._stdout.feed(rest_of_line + newline)
            self._overlong = not newline
        whole, newline, begun = data.rpartition(b"\n")
        if newline:
            lines, self._line = (self._line + whole).split(b"\n"), bytearray()
            self._offer(lines, b"\n")
        self._line += begun
        if len(self._line) > EVENT_BYTES:
            line, self._line, self._overlong = self._line, bytearray(), True
            self._plain(line)

    def close(self) -> None:
        if self._line:
            self._offer([self._line], b"")
        self._stdout.close()
        self._stderr.close()

    def _offer(self, lines: list[bytearray], ending: bytes) -> None:
        assert self._read
        plain = bytearray()
        for line in lines:
            entries = self._read(line.decode(errors="replace"))
            if entries is None:
                plain += line + ending
            elif entries:
                self._plain(plain)
                plain.clear()
                for entry in entries:
                    self._transcript.add(entry)
        self._plain(plain)

    def _plain(self, data: bytearray) -> None:
        for start in range(0, len(data), 2**20):
            self._stdout.feed(data[start : start + 2**20])

    def _show(self, text: str) -> None:
        if text:
            self._transcript.add_output(text)
            self.end = (self.end + text[-END_CHARS:])[-END_CHARS:]
