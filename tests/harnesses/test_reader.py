"""The tools with which a Codex that has no shell reads the code, as the official MCP client sees them."""

import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from domo_sandbox.harnesses import reader
from tests.harnesses.bench import plant


async def test_it_lists_reads_and_searches_the_checkout_and_nothing_else(tmp_path):
    plant(tmp_path, {"outside.txt": "needle"})
    files = {
        "README.md": "\ufeffCittà\r\nA Needle\r\n",
        "src/deep/a.py": "needle = 1\n",
        "src/b.py": "".join(f"line {number} {'x' * 90}\n" for number in range(1, 1001)),
        "image.png": "needle\0",
        ".git/config": "needle",
        "link": Path("../outside.txt"),
    }
    plant(tmp_path / "checkout", files)
    server = StdioServerParameters(command=sys.executable, args=["-I", reader.__file__, str(tmp_path / "checkout")])

    async with Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return f"{'! ' if result.is_error else ''}{result.content[0].text}"

        required = {tool.name: tool.input_schema["required"] for tool in (await client.list_tools()).tools}
        assert required == {"list_files": [], "read_file": ["path"], "search": ["pattern"]}
        assert await call("list_files") == "README.md\nimage.png\nlink\nsrc/b.py\nsrc/deep/a.py"
        for glob in ("*.py", "**/*.py", "src/**/*.py"):
            assert await call("list_files", glob=glob) == "src/b.py\nsrc/deep/a.py"
        assert await call("read_file", path="README.md") == "1\tCittà\n2\tA Needle"
        assert (await call("read_file", path="src/b.py")).endswith("[There is more. Go on with first_line.]")
        assert await call("read_file", path="src/b.py", first_line=1000) == f"1000\tline 1000 {'x' * 90}"
        assert await call("search", pattern="(?i)needle") == "README.md:2:A Needle\nsrc/deep/a.py:1:needle = 1"
        assert await call("search", pattern="needle", path="README.md") == "Nothing matches."
        for path, why in {"link": "outside", "..": "outside", "gone": "There is no", "src": "not a file"}.items():
            assert why in (refusal := await call("read_file", path=path))
            assert refusal.startswith("! ")
        assert "unterminated subpattern" in await call("search", pattern="(")
