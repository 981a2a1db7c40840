"""Package ecosystems: the hosts that each downloads from, and the files by which a project shows that it uses one."""

import re
from collections.abc import Iterable
from fnmatch import translate
from typing import NamedTuple


class Ecosystem(NamedTuple):
    hosts: str
    files: str
    """Names or patterns, lock files first."""


PRESETS = {
    "pypi": Ecosystem(
        "pypi.org files.pythonhosted.org",
        "uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml requirements*.txt pyproject.toml setup.py",
    ),
    "conda": Ecosystem("conda.anaconda.org repo.anaconda.com", "pixi.lock conda-lock.yml environment.yml"),
    "npm": Ecosystem(
        "registry.npmjs.org", "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lock bun.lockb package.json"
    ),
    "yarn": Ecosystem("registry.yarnpkg.com repo.yarnpkg.com registry.npmjs.org", "yarn.lock"),
    "deno": Ecosystem("jsr.io deno.land registry.npmjs.org", "deno.lock deno.json"),
    "crates": Ecosystem("index.crates.io static.crates.io", "Cargo.lock Cargo.toml"),
    "go": Ecosystem("proxy.golang.org sum.golang.org", "go.sum go.mod"),
    "maven": Ecosystem("repo.maven.apache.org repo1.maven.org", "pom.xml build.sbt"),
    "gradle": Ecosystem(
        "repo.maven.apache.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org",
        "gradle.lockfile build.gradle build.gradle.kts",
    ),
    "rubygems": Ecosystem("rubygems.org index.rubygems.org", "Gemfile.lock Gemfile"),
    "nuget": Ecosystem("api.nuget.org", "packages.lock.json *.csproj *.fsproj"),
    "composer": Ecosystem("repo.packagist.org api.github.com codeload.github.com", "composer.lock composer.json"),
    "hex": Ecosystem("repo.hex.pm builds.hex.pm", "mix.lock rebar.lock mix.exs"),
    "pub": Ecosystem("pub.dev", "pubspec.lock pubspec.yaml"),
    "github": Ecosystem("github.com codeload.github.com *.githubusercontent.com", "Package.resolved"),
}

_PATTERNS = [
    (preset, rank, re.compile(translate(pattern)))
    for preset, ecosystem in PRESETS.items()
    for rank, pattern in enumerate(ecosystem.files.split())
]
_ANY = re.compile("|".join(pattern.pattern for _, _, pattern in _PATTERNS))
_SOMEONE_ELSES = {"node_modules", "vendor", "third_party", "testdata", "fixtures", ".venv"}


def presets_for(paths: Iterable[str]) -> dict[str, str]:
    """Those that a repository with these files needs, each with the file that shows it best."""
    signs = []
    for path in paths:
        *folders, name = path.split("/")
        if _ANY.match(name) and _SOMEONE_ELSES.isdisjoint(folders):
            signs += [(len(folders), rank, path, preset) for preset, rank, pattern in _PATTERNS if pattern.match(name)]
    best = {preset: path for _, _, path, preset in sorted(signs, reverse=True)}
    return {preset: best[preset] for preset in PRESETS if preset in best}
