"""What import-linter's contracts leave out."""

import graphlib
import re

import grimp

from layerline_plugins.flashlight.flags.parsing.known_flags import SUPPORTED
from support import ROOT


def test_no_files_import_one_another_even_for_annotations():
    graph = grimp.build_graph("layerline", "layerline_plugins", "layerline_contrib", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200


def test_training_names_no_flag():
    sources = {path: path.read_text() for path in (ROOT / "plugins/layerline_plugins/training").rglob("*.py")}
    found = {
        (name, flag) for name, text in sources.items() for flag in re.findall(r"--(\w+)", text) if flag in SUPPORTED
    }
    assert sources and not found
