"""The rules of docs/architecture.md that a program can check: the order of imports, and one type to a name."""
import re
from collections import defaultdict
from pathlib import Path

ENGINE_HEADER = "delta/program.h"


def layers(root):
    """The rank of each folder of src, from the table under "Layout": a row may import from those below it."""
    section = (root / "docs/architecture.md").read_text().split("## Layout")[1].split("\n## ")[0]
    rows = [re.findall(r"`src/([\w/]+)`", line.split("|")[1]) for line in section.splitlines() if line.startswith("|")]
    return {".": -1, **{folder: rank for rank, row in enumerate(rows) for folder in row}}


def sources(root):
    return {path.relative_to(root / "src"): path.read_text() for path in sorted((root / "src").rglob("*.[ch]"))}


def import_faults(root):
    """A function counts as imported wherever it is named, so a prototype in a lower header hides nothing."""
    rank, files = layers(root), sources(root)
    if unlisted := sorted({str(path.parent) for path in files} - set(rank)):
        return [f"src/{folder} is not in the table of docs/architecture.md" for folder in unlisted]
    homes = {name: path for path, text in files.items() for name in re.findall(r"^(mm_\w+)\(", text, re.MULTILINE)}
    faults = []
    for path, text in files.items():
        headers = [Path(name) for name in re.findall(r'#include "(.*)"', text) if Path(name) in files]
        names = set(re.findall(r"\bmm_\w+", re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL))) & set(homes)
        imports = [(header, header) for header in headers] + [(name, homes[name]) for name in sorted(names)]
        faults += [f"src/{path} imports {what} from a layer above it" for what, home in imports
                   if rank[str(home.parent)] < rank[str(path.parent)]]
        faults += [f"src/{path} includes {header}; outsiders include {ENGINE_HEADER}" for header in headers
                   if header.parts[0] == "delta" != path.parts[0] and str(header) != ENGINE_HEADER]
    return faults


def name_faults(root):
    homes = defaultdict(list)
    for path, text in sources(root).items():
        for name in re.findall(r"^(?:typedef )?(?:struct|enum|union) (\w+)\n\{", text, re.MULTILINE):
            homes[name].append(f"src/{path}")
    return [f"type {name} is defined in {' and '.join(paths)}" for name, paths in homes.items() if len(paths) > 1]
