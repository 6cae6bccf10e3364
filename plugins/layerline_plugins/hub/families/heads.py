"""What a published classifier's outputs mean."""

from typing import Any

from ...training.tasks.published import PRETRAINED
from ..config import Config


def classifier_settings(config: Config, classes: int) -> dict[str, Any]:
    """As in transformers' pipelines, a lone output is a chance, unless the config calls it a regression."""
    problem = config.raw("problem_type") if classes else None
    if problem == "regression":
        return {PRETRAINED: {"outputs": "numbers"}}
    return {PRETRAINED: {"outputs": "chances"} if problem == "multi_label_classification" or classes == 1 else {}}
