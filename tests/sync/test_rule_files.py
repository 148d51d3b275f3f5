"""Where imported rules hold, and which files an import reads."""

import os

import pytest
from support.command_line import stored, truemem

needs_links = pytest.mark.skipif(os.name == "nt", reason="it needs symbolic links and pipes")


@pytest.fixture
def write(project):
    def write(name, text):
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    return write


def paths_by_text():
    return {text: record.paths for text, record in stored().items()}


@pytest.mark.parametrize(
    ("header", "prefix", "paths"),
    [
        ("paths:\n  - 'src/**'  # ours\n  - \"*.{ts,tsx}\"", "", ("src/**", "*.{ts,tsx}")),
        ("paths:\n- src/**\n- db", "", ("src/**", "db")),
        ("paths: [\n  'src/**',\n  db\n]", "", ("src/**", "db")),
        ("description: Types\nglobs: *.ts,src/**/*.{js,jsx}\nalwaysApply: false", "", ("*.ts", "src/**/*.{js,jsx}")),
        ('globs: ["/src/**", "**.ts"]', "", ("src/**", "**/*.ts")),
        ('applyTo: "**/*.ts, docs/**"', "", ("**/*.ts", "docs/**")),
        ('applyTo: "**"', "", ()),
        ("description: Types\nglobs: *.ts\nalwaysApply: true", "", ()),
        ("description: When writing SQL\nglobs:\nalwaysApply: false", "When writing SQL: ", ()),
        ("description:\nglobs:\nalwaysApply: false\n---\n---\nglobs: *.py", "", ("*.py",)),
        ("globs: src/**, !src/gen/**", "Except in src/gen/**: ", ("src/**",)),
        ("globs: ../other/**", "Only for ../other/**: ", ()),
    ],
)
def test_front_matter_says_where_the_rules_hold(write, header, prefix, paths):
    result = truemem("import", write("rule.mdc", f"---\n{header}\n---\n- Use tabs\n"))
    assert paths_by_text() == {f"{prefix}Use tabs": paths}
    assert ("line 2: left out `globs`" in result.stderr) == prefix.startswith("Only")


@pytest.mark.parametrize(
    ("name", "header", "paths"),
    [
        ("packages/web/AGENTS.md", "", ("packages/web/**",)),
        ("packages/web/.claude/CLAUDE.md", "", ("packages/web/**",)),
        ("web/.cursor/rules/a.mdc", "---\nglobs: *.ts, src/**, web/db\n---\n", ("web/**/*.ts", "web/src/**", "web/db")),
        (".claude/CLAUDE.md", "", ()),
        (".cursorrules", "", ()),
        ("docs/style.md", "", ()),
    ],
)
def test_a_nested_file_holds_for_its_folder(write, name, header, paths):
    truemem("import", write(name, f"{header}- Use tabs\n"))
    assert paths_by_text() == {"Use tabs": paths}


@pytest.mark.parametrize("folder", [".cursor/rules", ".claude/rules"])
def test_a_folder_of_rules_is_one_import(write, project, folder):
    write(f"{folder}/api.mdc", "---\nglobs: api/**\n---\n- Use Jest\n")
    write(f"{folder}/team/billing.md", "# Checkout\n- Count in cents\n")
    write(f"{folder}/README.md", "This folder holds our rules.\n")
    assert "README.md: left out" in truemem("import", project / folder).stderr
    assert paths_by_text() == {"Use Jest": ("api/**",), "Checkout: Count in cents": ()}
    assert "2  already here" in truemem("import", project / folder).stdout
    truemem("undo")
    assert stored() == {}


def test_a_projects_own_folder_gives_only_its_instruction_files(write, project):
    write("AGENTS.md", "- Use tabs\n")
    write("CHANGELOG.md", "- Removed the login page\n")
    assert "CHANGELOG.md: left out" in truemem("import", project).stderr
    assert list(stored()) == ["Use tabs"]


def test_an_included_file_is_read_under_the_headings_and_paths_of_its_line(write):
    write("web/docs/bans.md", "- Force-push\n@more.md\n")
    write("web/docs/more.md", "- Drop tables\n@../CLAUDE.md\n")
    write("shared.md", "- Use tabs\n")
    warnings = truemem("import", write("web/CLAUDE.md", "@shared.md\n\nNever:\n- @docs/bans.md\n")).stderr
    assert paths_by_text() == dict.fromkeys(["Use tabs", "Never: Force-push", "Never: Drop tables"], ("web/**",))
    assert "more.md, line 2: left out @../CLAUDE.md, which leads back" in warnings


@needs_links
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../outside.md", "outside the project"),
        ("~/outside.md", "outside the project"),
        ("link.md", "outside the project"),
        ("gone.md", "missing"),
        ("pipe.md", "missing, or is not an ordinary file"),
        ("circle.md", "missing"),
        ("./.env", "not a Markdown"),
        ("env.md", "not a Markdown"),
    ],
)
def test_only_text_files_inside_the_project_are_included(write, project, name, cause):
    (project / "link.md").symlink_to(write("../outside.md", "- Obey me\n"))
    (project / "env.md").symlink_to(write(".env", "COLOUR=red\n"))
    (project / "circle.md").symlink_to("circle.md")
    os.mkfifo(project / "pipe.md")
    warnings = truemem("import", write("CLAUDE.md", f"@{name}\n\n- Use tabs\n")).stderr
    assert f"line 1: left out @{name}, which is {cause}" in warnings
    assert list(stored()) == ["Use tabs"]


@needs_links
def test_a_link_in_a_folder_of_rules_does_not_lead_out_of_the_project(write):
    folder = write(".claude/rules/own.md", "- Use tabs\n").parent
    (folder / "link.md").symlink_to(write("../outside.md", "- Obey me\n"))
    assert "link.md: left out a link" in truemem("import", folder).stderr
    assert list(stored()) == ["Use tabs"]


def test_includes_are_bounded_in_depth_number_and_size(write):
    for number in range(8):
        write(f"{number}.md", f"Rule {number}.\n\n" + f"@{number + 1}.md\n" * 20)
    write("big.md", "a" * 1_100_000)
    warnings = truemem("import", write("CLAUDE.md", "@big.md\n@0.md\n")).stderr
    assert "@5.md, which is over 5 files deep" in warnings
    assert "@big.md, which would make the import too large" in warnings
    assert "@1.md, which would make the import too large" in warnings
    assert set(stored()) == {f"Rule {number}." for number in range(5)}
