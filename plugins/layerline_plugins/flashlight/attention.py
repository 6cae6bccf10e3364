"""What the importers of blocks with self-attention share."""

from collections.abc import Mapping

from .arrays import Array
from .cursor import Refusal
from .lines import Line


def attention_weights(parts: Mapping[str, Line], parameters: list[Array], heads: int, context: int) -> dict[str, Array]:
    """The weights of `parts`, and the relative positions, of a block whose `SelfAttention` is called `attention`."""
    size, inner = (parts["attention.query"].number(name) for name in ("in", "out"))
    if heads < 1 or inner != size - size % heads:
        raise Refusal(f"the setting headDim gives {heads} heads {inner} features, not size // heads each")
    weights = {name: array for part, line in parts.items() for name, array in line.weights_under(part).items()}
    if context > 0 and parameters:
        weights["attention.positions"] = parameters[0].transposed(2 * context - 1, size // heads)
    return weights
