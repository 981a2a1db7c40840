from pathlib import Path

from domo_cli.backups.moving import move_workspaces


def test_no_file_that_git_reads_names_the_old_place_and_no_link_is_followed(tmp_path):
    names = ("1/home/.gitconfig", "1/checkout/.git/objects/info/alternates", "2/elsewhere")
    files = [tmp_path / "work" / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("/old/cache/1.git")
    (tmp_path / "work/2/home").mkdir()
    (tmp_path / "work/2/home/.gitconfig").symlink_to(files[-1])

    move_workspaces(tmp_path, Path("/old"), Path("/new"))

    assert [file.read_text() for file in files] == ["/new/cache/1.git", "/new/cache/1.git", "/old/cache/1.git"]
