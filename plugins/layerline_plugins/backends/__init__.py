"""The standard backends."""

import os

# ONNX Runtime reads this as it is imported. Without it, it writes a device id and queues events for its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
