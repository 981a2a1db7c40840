"""A small project for each ecosystem, with the settings that docs/toolchains.md gives for it."""

import json
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from domo_sandbox.toolchains.read_paths import to_allow

ROOT = Path(__file__).parents[2]


@dataclass
class Recipe:
    settings: dict
    files: dict
    change: str
    """A script that adds a test, for the agent."""
    passed: str
    """What the check prints once that test has run."""
    programs: list = field(default_factory=list)
    downloads: int = 0
    packages: str = "none"
    """How the names of the files that it downloads end."""

    def read_paths(self):
        """As the operator would be told them, for the programs that lie outside the system's folders."""
        found = [Path(shutil.which(name) or ROOT / ".tools/bin" / name).resolve(strict=True) for name in self.programs]
        return [str(path) for program in found if program.parts[1] != "usr" for path in to_allow(program)]


def python(url):
    subprocess.run([ROOT / "scripts/uv", "--version"], check=True, capture_output=True)
    manifest = f"""
        [project]
        name = "shop"
        version = "1"
        requires-python = ">=3.9"
        [dependency-groups]
        dev = ["pytest"]
        [tool.uv]
        environments = ["sys_platform == 'linux' and python_version >= '3.11'"]
        index = [{{ url = "{url}/pypi", default = true }}]
    """
    test = """
import multiprocessing

def test_it(tmp_path):
    with multiprocessing.Pool(1) as pool:
        (tmp_path / "sum").write_text(str(pool.apply(sum, ([1, 2],))))
    assert (tmp_path / "sum").read_text() == "3"
"""
    return Recipe(
        {"setup": "uv sync", "check": "uv run pytest", "caches": [".cache/uv"]},
        {"pyproject.toml": manifest, ".gitignore": ".venv\n__pycache__\n"},
        _writing("test_shop.py", test),
        "1 passed",
        ["uv"],
        downloads=5,
        packages=".whl",
    )


def node(url):
    manifest = {"name": "shop", "scripts": {"test": "node --test"}, "dependencies": {"greeting": "1.0.0"}}
    config = f"registry={url}/npm/\ncafile=ca.pem\nfetch-retries=0\nupdate-notifier=false\n"
    test = """
const assert = require('node:assert')
require('node:test')('it serves', async () => {
  const server = require('node:http').createServer((_, reply) => reply.end(require('greeting')))
  await new Promise(listening => server.listen(0, '127.0.0.1', listening))
  const reply = await fetch(`http://127.0.0.1:${server.address().port}`)
  assert.equal(await reply.text(), 'hello')
  server.close()
  server.closeAllConnections()
})
"""
    return Recipe(
        {"setup": "npm install --no-audit", "check": "npm test", "caches": [".npm"]},
        {"package.json": json.dumps(manifest), ".npmrc": config, ".gitignore": "node_modules\n"},
        _writing("shop.test.js", test),
        "it serves",
        ["node", "npm"],
        downloads=1,
        packages=".tgz",
    )


def rust(url):
    config = f'[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "sparse+{url}/crates/"\n'
    manifest = '[package]\nname = "shop"\nversion = "1.0.0"\n[lib]\ndoctest = false\n[dependencies]\ngreeting = "1"\n'
    return Recipe(
        {"setup": "cargo fetch", "check": "cargo test", "caches": [".cargo/registry", ".cargo/git"]},
        {"Cargo.toml": manifest, ".cargo/config.toml": config, "src/lib.rs": "", ".gitignore": "target\n"},
        _writing(
            "src/lib.rs", 'extern crate greeting;\n#[test]\nfn greets() { assert_eq!(greeting::WORD, "hello") }\n'
        ),
        "test greets ... ok",
        ["cargo"],
        downloads=1,
        packages=".crate",
    )


def go(url):
    test = """
package shop

import (
    "testing"

    "example.test/greeting"
)

func TestGreets(t *testing.T) {
    if greeting.Word != "hello" {
        t.Fail()
    }
}
"""
    setup = f"go env -w GOPROXY={url}/go GOSUMDB=off; go mod download all"
    return Recipe(
        {"setup": setup, "check": "go test -v ./...", "caches": ["go/pkg/mod", ".cache/go-build"]},
        {"go.mod": "module shop\n\ngo 1.19\n\nrequire example.test/greeting v1.0.0\n", "shop.go": "package shop\n"},
        _writing("shop_test.go", test),
        "PASS: TestGreets",
        ["go"],
        downloads=1,
        packages=".zip",
    )


def c(_):
    source = '#include <stdio.h>\nint main(void) { return printf("sum %d\\n", 1 + 2) < 0; }\n'
    return Recipe(
        {"check": "make -j2 test"},
        {"Makefile": "test: shop\n\t./shop\n", ".gitignore": "shop\n"},
        _writing("shop.c", source),
        "sum 3",
    )


def chromium(_):
    program = next(filter(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")))
    test = f"""
import http.server, subprocess, threading

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{{server.server_port}}/"
subprocess.run(["{program}", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom", url], check=True)
"""
    return Recipe(
        {"check": "python3 browse.py"},
        {"browse.py": test},
        _writing("index.html", "<body><script>document.body.append('drawn ' + 6 * 7)</script>\n"),
        "drawn 42",
        [program],
    )


def _writing(path, text):
    return f"cat >{path} <<'END'\n{text}END\n"


RECIPES = (python, node, rust, go, c, chromium)
