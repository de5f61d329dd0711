"""What import-linter's layers do not cover."""

from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[2]
SOURCES = ("backend", "workers", "cli", "build_tools", "frontend/src", "generator/*/src")
MAX_FILES = 25
FOLDERS_OF_LIKE_PARTS = {"backend/tailwatch/core/formats/readers"}


def test_no_package_and_its_subpackage_import_each_other():
    graph = grimp.build_graph("tailwatch", "tailwatch_workers", "tailwatch_cli", cache_dir=None)

    def package_of(module):
        return module if graph.find_children(module) else module.rpartition(".")[0]

    imports = defaultdict(set)
    for module in graph.modules:
        imported = map(package_of, graph.find_modules_directly_imported_by(module))
        imports[package_of(module)] |= set(imported) - {package_of(module)}
    # This raises an error that names the cycle, if there is one.
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("tailwatch.core.spec") < order.index("tailwatch_workers.runs.kinds")


def test_no_source_folder_is_crowded():
    files = Counter(
        str(path.parent.relative_to(ROOT))
        for source in SOURCES
        for path in ROOT.glob(f"{source}/**/*")
        if path.is_file() and path.parent.name != "__pycache__"
    )
    assert {folder for folder, count in files.items() if count > MAX_FILES} == FOLDERS_OF_LIKE_PARTS
