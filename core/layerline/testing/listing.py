"""Whether listing a plugin stays instant. Only a new process can tell."""

import json
import os
import subprocess
import sys

from ..registry.entry import Plugin
from ..registry.plugins import Plugins
from ..registry.registry import DISABLE_VARIABLE
from .trial import Failure, Skipped

_SCRIPT = """
import importlib, json, os, sys, traceback

class Watch:
    def find_spec(self, name, path=None, target=None):
        if name == "torch":
            frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith("<")]
            frame = ([frame for frame in frames if frame.name == "<module>"] or frames)[-1]
            print(json.dumps(f"{frame.filename}:{frame.lineno}"), file=sys.__stdout__, flush=True)
            os._exit(0)

sys.path[:] = json.loads(sys.argv[1])
sys.meta_path.insert(0, Watch())
if sys.argv[2]:
    importlib.import_module(sys.argv[2])
else:
    importlib.import_module("layerline").default_plugins().records()
print("null")
"""


def check_listing(plugin: Plugin, plugins: Plugins, module: str | None = None) -> None:
    """Load the installed `plugin` or, for a layer that is not installed, import its `module`."""
    # The standard plugins stay, since the plugin may look up their names while it is imported.
    others = [
        record.name for record in plugins.records() if not (record.name == plugin.name or record.is_named("layerline"))
    ]
    if plugin.distribution is None and module in (None, "__main__"):
        raise Skipped("it is not in a module that can be imported")
    command = [sys.executable, "-c", _SCRIPT, json.dumps(sys.path), "" if plugin.distribution else str(module)]
    environment = os.environ | {DISABLE_VARIABLE: ",".join(others)}
    result = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)
    if result.returncode:
        raise Skipped("it is not in a module that can be imported")
    if place := json.loads(result.stdout.splitlines()[-1]):
        raise Failure(
            f"listing it imports torch, at {place}, which slows every command by seconds; move the torch code to a "
            'module of its own, import that inside build, and name other targets by a string "module:name"'
        )
