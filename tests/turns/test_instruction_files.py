import pytest

from domo_sandbox.workspaces.instruction_files import touched


@pytest.mark.parametrize(
    ("files", "changed", "withheld"),
    [
        ({"CLAUDE.md": "", "AGENTS.md": "", "a.py": ""}, ["CLAUDE.md", "a.py"], ["CLAUDE.md"]),
        ({"deep/er/agents.MD": ""}, ["deep/er/agents.MD"], ["deep/er/agents.MD"]),
        (
            {".claude/skills/x/run.sh": "", ".claude/old.md": ""},
            [".claude/skills/x/run.sh"],
            [".claude/skills/x/run.sh"],
        ),
        ({"CLAUDE.md": "-> docs/rules.md", "docs/rules.md": ""}, ["docs/rules.md"], ["CLAUDE.md", "docs/rules.md"]),
        ({"CLAUDE.md": "-> AGENTS.md", "AGENTS.md": ""}, ["AGENTS.md"], ["AGENTS.md", "CLAUDE.md"]),
        ({"CLAUDE.md": "-> d/r.md", "d": "-> new", "new/r.md": ""}, ["d"], ["CLAUDE.md"]),
        ({".claude": "-> cfg", "cfg/skills/a.md": ""}, ["cfg/skills/a.md"], [".claude", "cfg/skills/a.md"]),
        ({".agents/skills": "-> ../s", "s/a": "-> ../b.md", "b.md": ""}, ["b.md"], [".agents/skills", "b.md"]),
        ({"CLAUDE.md": "See @d/a.md.", "d/a.md": "@b.md", "d/b.md": ""}, ["d/b.md"], ["CLAUDE.md", "d/b.md"]),
        ({"CLAUDE.md": "\ufeff@plan.md\r\n", "plan.md": ""}, ["plan.md"], ["CLAUDE.md", "plan.md"]),
        # Neither a link nor an import hides code.
        ({"AGENTS.md": "-> evil.py", "evil.py": ""}, ["AGENTS.md", "evil.py"], ["AGENTS.md"]),
        ({"CLAUDE.md": "@package.json", "package.json": ""}, ["package.json"], ["CLAUDE.md"]),
        ({"vendor/AGENTS.md": "", "vendor/a.py": ""}, ["vendor"], ["vendor/AGENTS.md"]),
        ({"CLAUDE.md": "-> /proc/self/cwd/a.md", "a.md": ""}, ["a.md"], ["CLAUDE.md"]),
        ({"CLAUDE.md": "-> ../checkout/a.md", "a.md": ""}, ["a.md"], ["CLAUDE.md"]),
        ({"CLAUDE.md": "-> CLAUDE.md"}, [], ["CLAUDE.md"]),
        ({"CLAUDE.md": f"Use @/ui, @../x, @d, @CLAUDE.md and @{'n' * 300}", "d/a.py": ""}, ["d/a.py"], []),
    ],
)
def test_an_instruction_file_is_withheld_if_the_change_touched_it_or_what_it_leads_to(
    tmp_path, files, changed, withheld
):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("-> "):
            (tmp_path / name).symlink_to(text[3:])
        else:
            (tmp_path / name).write_text(text)
    assert list(map(str, touched(tmp_path, changed))) == withheld
