"""Which folders a stack takes as its home."""

import pytest

from domo_cli.stack.home import occupied
from domo_runtime.lifecycle import CannotStart


def test_a_folder_is_refused_if_the_stack_would_take_over_something_in_it(tmp_path):
    (tmp_path / "sandbox/scratch").mkdir(parents=True)
    with pytest.raises(CannotStart, match="take over its `sandbox`"), occupied(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["sandbox"]


def test_a_home_is_taken_again_and_may_hold_other_files(tmp_path):
    (tmp_path / "passphrase").touch()
    with occupied(tmp_path) as home:
        folder = home.folder("postgres")
    with occupied(tmp_path) as home:
        assert home.folder("postgres") == folder


def test_a_colon_in_the_path_is_refused(tmp_path):
    with pytest.raises(CannotStart, match="PATH"), occupied(tmp_path / "12:30"):
        pass
