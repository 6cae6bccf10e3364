"""What a program without Layerline needs to know to use an exported file."""

import json

from layerline import Error, Model


def metadata_of(model: Model, tokens_file: str | None, precision: str) -> dict[str, str]:
    """Text stands as it is, and all else as JSON. What is unknown is left out."""
    timing, plugins = model.report.timing, model.architecture.plugins
    answers = plugins.call("export_metadata", model=model, tokens=tokens_file)
    added = {key: fact for answer in answers for key, fact in answer.items() if fact is not None}
    if tokens_file and "tokens" not in added:
        raise Error("no installed plugin reads a tokens file", place=tokens_file)
    facts: dict[str, object] = {
        "architecture": model.architecture.text,
        "dialect": model.architecture.dialect,
        "precision": precision,
        "stride": timing.stride,
        "shortest_input": timing.shortest,
        "longest_input": timing.longest,
        "tokens": model.tokens,
        **{name: tensor.tolist() for name, tensor in model.extras.items()},
        **added,
    }
    return {
        key: fact if isinstance(fact, str) else json.dumps(fact, ensure_ascii=False)
        for key, fact in facts.items()
        if fact is not None
    }
