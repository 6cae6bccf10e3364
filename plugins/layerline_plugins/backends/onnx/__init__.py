"""ONNX: a captured program becomes a `Graph`, which ONNX Runtime runs or `core export` writes."""

import layerline

layerline.import_extra("onnx", "onnx")
layerline.import_extra("onnxruntime", "onnx")
