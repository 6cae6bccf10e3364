"""The conformance kit, which `core check-plugin` runs and a plugin's own tests can call."""

from .kit import Finding, assert_conforms, check_layer, check_plugin

__all__ = ["Finding", "assert_conforms", "check_layer", "check_plugin"]
