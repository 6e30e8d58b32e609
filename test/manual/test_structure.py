"""The checks of "make lint" on the tree's structure find what they are for."""
import pytest

from harness.structure import import_faults, name_faults

LAYOUT = "## Layout\n| `src/refresh` | |\n| `src/delta` | |\n| `src/delta/cut` | |\n| `src/common` | |\n"
FILES = {"refresh/a.c": "typedef struct Job\n{\n} Job;\nvoid\nmm_refresh(void)\n{\n}", "refresh/a.h": "",
         "delta/cut/cut.h": "", "common/b.h": ""}


@pytest.mark.parametrize("name, text, fault", [
    ("refresh/c.c", '#include "common/b.h"\n', None),
    ("common/c.c", "/* for mm_refresh */", None),
    ("common/c.c", '#include "refresh/a.h"\n', "imports refresh/a.h from a layer above"),
    ("common/b.h", "extern void mm_refresh(void);", "imports mm_refresh from a layer above"),
    ("refresh/c.c", '#include "delta/cut/cut.h"\n', "outsiders include delta/program.h"),
    ("other/c.c", "", "src/other is not in the table"),
    ("common/c.c", "typedef enum Job\n{\n} Job;", "type Job is defined in src/common/c.c and src/refresh/a.c"),
])
def test_a_fault_is_named(tmp_path, name, text, fault):
    tree = {"docs/architecture.md": LAYOUT, **{f"src/{path}": code for path, code in {**FILES, name: text}.items()}}
    for path, content in tree.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    faults = import_faults(tmp_path) + name_faults(tmp_path)
    assert [fault in found for found in faults] == ([True] if fault else [])
