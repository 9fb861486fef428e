"""What import contracts cannot say about the source."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
ENGINE = ("graphs", "nodes", "workflows", "loop", "decide", "runtime")


def test_one_file_of_the_engine_tests_a_domains_type():
    test = re.compile(r"isinstance\([\w.]*domain\b|isinstance\(.*Domain\)")
    files = (file for folder in ENGINE for file in (ROOT / folder).glob("*.py"))
    assert [file.name for file in files if test.search(file.read_text("utf-8"))] == ["choose.py"]


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("tachava", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
