"""ONNX: a captured program becomes a `Graph`, which ONNX Runtime runs or `core export` writes."""

from layerline.extras import import_extra

import_extra("onnx", "onnx")
import_extra("onnxruntime", "onnx")
