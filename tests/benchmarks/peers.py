"""The published speech models in Layerline and in its peers. Each gives a function from sound files to their texts.

What a peer has to convert first is kept in `folder`, so that only the first run pays for it.
"""

import os
import warnings

import numpy as np
import soundfile

RATE = 16000


def _threads():
    return int(os.environ["OMP_NUM_THREADS"])


def _each(text_of):
    def texts(paths=()):
        return [text_of(soundfile.read(path, dtype="float32")[0]) for path in paths]

    return texts


def _processor(name):
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoProcessor.from_pretrained(name)


def _ctc(name, scores_of):
    processor = _processor(name)

    def text_of(samples):
        features = processor.feature_extractor(samples, sampling_rate=RATE, return_tensors="np")
        frames = features[processor.feature_extractor.model_input_names[0]]
        heard = int(features["attention_mask"].sum()) if "attention_mask" in features else None
        return processor.batch_decode(np.asarray(scores_of(frames[:, :heard])).argmax(axis=2))[0]

    return _each(text_of)


def with_layerline(name, folder, precision):
    from layerline_plugins.speech import Transcriber

    os.environ["LAYERLINE_CACHE"] = str(folder / "layerline")
    transcriber = Transcriber(f"hf:{name}", precision=precision, language="en" if "whisper" in name else None)
    return lambda paths=(): [own.text for own in transcriber.transcribe(*paths)]


def with_transformers(name, folder, precision):
    import torch
    import transformers

    torch.set_grad_enabled(False)
    processor = _processor(name)
    if "whisper" not in name:
        model = transformers.AutoModelForCTC.from_pretrained(name, dtype=torch.float32).eval()
        return _ctc(name, lambda frames: model(torch.from_numpy(frames)).logits)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name).eval()

    def text_of(samples):
        features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
        return processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)[0]

    return _each(text_of)


def _plain_export(name, folder, precision):
    """`torch.onnx.export` of transformers' model, and for int8 ONNX Runtime's dynamic quantisation of its products."""
    path = folder / name / "onnx" / f"{precision}.onnx"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    if precision == "int8":
        from onnxruntime.quantization import quantize_dynamic

        # Its convolutions on integers are several times slower than those in float32.
        quantize_dynamic(
            _plain_export(name, folder, "fp32"), path, op_types_to_quantize=["MatMul"], use_external_data_format=True
        )
        return path

    import torch
    import transformers

    model = transformers.AutoModelForCTC.from_pretrained(name, dtype=torch.float32).eval()
    example = torch.randn(1, 300, 80) if "parakeet" in name else torch.randn(1, 3 * RATE)
    axes = {"input": {1: "time"}, "scores": {1: "frames"}}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        names = {"input_names": ["input"], "output_names": ["scores"]}
        torch.onnx.export(model, (example,), str(path), **names, dynamic_axes=axes, dynamo=False, opset_version=20)
    return path


def with_plain_export(name, folder, precision):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _threads()
    session = onnxruntime.InferenceSession(_plain_export(name, folder, precision), options)
    return _ctc(name, lambda frames: session.run(["scores"], {"input": frames})[0])


def with_ctranslate2(name, folder, precision):
    import ctranslate2

    processor, path = _processor(name), folder / name / "ctranslate2"
    if not path.exists():
        ctranslate2.converters.TransformersConverter(name).convert(str(path))
    options = {"compute_type": {"fp32": "float32"}.get(precision, precision), "intra_threads": _threads()}
    stored = ctranslate2.StorageView.from_array
    if "whisper" not in name:
        model = ctranslate2.models.Wav2Vec2(str(path), **options)
        return _ctc(name, lambda frames: np.array(model.encode(stored(np.ascontiguousarray(frames[:, None])))))
    model, tokenizer = ctranslate2.models.Whisper(str(path), **options), processor.tokenizer
    prompt = tokenizer.convert_tokens_to_ids(["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"])

    def text_of(samples):
        features = processor(samples, sampling_rate=RATE, return_tensors="np").input_features
        [result] = model.generate(stored(np.ascontiguousarray(features)), [prompt], beam_size=1)
        return tokenizer.decode(result.sequences_ids[0], skip_special_tokens=True)

    return _each(text_of)
