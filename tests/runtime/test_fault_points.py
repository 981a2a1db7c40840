"""Fault points do nothing until a program arms them."""

import signal

from domo_runtime import fault_points
from domo_runtime.fault_points import arm_from, fault_point


def test_a_point_fires_only_when_armed_and_only_once(tmp_path, monkeypatch):
    raised = []
    monkeypatch.setattr(signal, "raise_signal", raised.append)
    monkeypatch.setattr(fault_points, "_folder", None)
    (tmp_path / "answering.queues.accept").write_text("SIGSTOP\n")
    fault_point("answering", "queues.accept")
    arm_from(tmp_path)
    fault_point("answering", "queues.cancel")
    assert raised == []

    fault_point("answering", "queues.accept")
    fault_point("answering", "queues.accept")
    assert raised == [signal.SIGSTOP]
    assert [file.name for file in tmp_path.iterdir()] == ["answering.queues.accept.fired"]
