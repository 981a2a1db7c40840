"""What a killed process leaves beside the data does not pile up."""

import os

from domo_runtime.scratch import scratch_in


def test_only_abandoned_scratch_folders_are_cleared_away(tmp_path):
    for name in ("scratch-abandoned", "scratch-in-use", "objects"):
        (tmp_path / name / "inside").mkdir(parents=True)
    for name in ("scratch-abandoned", "objects"):
        os.utime(tmp_path / name, (0, 0))
    with scratch_in(tmp_path):
        pass
    assert {path.name for path in tmp_path.iterdir()} == {"scratch-in-use", "objects"}
