"""Runs the sandbox, with its settings in `DOMO_*` variables."""

from contextlib import AbstractAsyncContextManager

from domo_runtime.program import run_service
from domo_sandbox.main import running
from domo_sandbox.settings import SandboxSettings


def _with_metrics_closed(settings: SandboxSettings) -> AbstractAsyncContextManager[object]:
    """Workers share this process's network, so its own port is one of those that no role can open."""
    own = [settings.metrics_port] if settings.metrics_port else []
    return running(settings.model_copy(update={"stack_ports": (*settings.stack_ports, *own)}))


if __name__ == "__main__":
    run_service(SandboxSettings, _with_metrics_closed)
