# Two images: `services`, for the trusted services and the `domo` command, and `sandbox`.
# Our own code is the last layer of each, so an upgrade rebuilds little. Nothing here needs BuildKit.
ARG BASE_IMAGE=debian:trixie-slim

FROM ${BASE_IMAGE} AS libraries
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        ca-certificates curl git git-lfs openssh-client python3-venv > /dev/null \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /nonexistent --no-create-home domo \
    && install -d -o domo -g domo -m 700 /var/lib/domo/train /var/lib/domo/sandboxes
COPY requirements/runtime.txt requirements/dev.txt deploy/locked /opt/lock/
RUN python3 -m venv /opt/domo \
    && /opt/domo/bin/pip install --quiet --no-cache-dir --require-hashes --requirement /opt/lock/runtime.txt

FROM libraries AS project
RUN /opt/lock/locked hatchling < /opt/lock/dev.txt > /tmp/wanted.txt \
    && /opt/domo/bin/pip install --quiet --no-cache-dir --require-hashes --requirement /tmp/wanted.txt
COPY . /source
RUN /opt/domo/bin/pip install --quiet --no-cache-dir --no-deps --no-build-isolation --root /installed /source \
    && install /source/deploy/start-sandbox /installed/opt/domo/bin/

FROM libraries AS services
ENV PATH=/opt/domo/bin:$PATH
USER 10001:10001
COPY --from=project /installed/opt/domo /opt/domo

FROM libraries AS sandbox
# Claude Code and Codex come from their makers' PyPI packages, at the versions that the tests drive.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        build-essential jq less pkg-config procps python-is-python3 python3-dev ripgrep unzip > /dev/null \
    && /opt/lock/locked '^(claude-agent-sdk|openai-codex-cli-bin)==' < /opt/lock/dev.txt > /tmp/wanted.txt \
    && /opt/domo/bin/pip install --quiet --no-cache-dir --no-deps --require-hashes --requirement /tmp/wanted.txt \
    && rm -rf /var/lib/apt/lists/* /tmp/wanted.txt
COPY deploy/toolchains /opt/toolchains
RUN for script in /opt/toolchains/*.sh; do [ ! -e "$script" ] || DEBIAN_FRONTEND=noninteractive bash -e "$script" || exit; done
USER 10001:10001
COPY --from=project /installed/opt/domo /opt/domo
