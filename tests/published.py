"""The real models of the Hub, and the sentences to try them on."""

from functools import cache

import pytest
import soundfile

from support import SHARED

WAV2VEC2, PARAKEET = "facebook/wav2vec2-base-960h", "nvidia/parakeet-ctc-0.6b"
PARAKEET_TDT = "nvidia/parakeet-tdt-0.6b-v3"
SMOLLM, MINILM = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"


@cache
def _why_unavailable(name):
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(name, "config.json", etag_timeout=20)
    except OSError as error:
        return f"the Hub does not give {name} here: {type(error).__name__}"
    return None


def published(name):
    """The name by which Layerline opens the model. The test is skipped if the Hub cannot be reached."""
    if reason := _why_unavailable(name):
        pytest.skip(reason)
    return f"hf:{name}"


def sentences():
    """The id, samples and text of each English sentence."""
    rows = [line.split(maxsplit=3) for line in (SHARED / "sentences" / "en.lst").read_text().splitlines()]
    return [
        (name, soundfile.read(SHARED / "sentences" / path, dtype="float32")[0], text) for name, path, _, text in rows
    ]
