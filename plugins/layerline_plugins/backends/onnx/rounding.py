"""Lowers the precision of an exported graph as far as its results allow."""

import bisect

import numpy as np

from .comparing import Trial, relative_error
from .graph import Graph, OnnxNode, Port
from .precision import LOWER_PRECISION, add_integer_product, products_of, quantise_products
from .session import GraphSession

# On random inputs, speech models show about twice the error that they have on speech.
MOST_ERROR, _USUAL_AIM = 0.1, 0.04
# The search for a mix of precisions runs on some of the trials, so it aims below the limit that all must keep.
_SHARE_OF_LIMIT, _TRIALS_IN_SEARCH = 0.8, 24


def rounded(graph: Graph, precision: str, trials: list[Trial], most_error: float | None) -> tuple[Graph, float]:
    """The graph at a lower precision, and the share of its products, by size, that must compute in float32.

    `most_error` is the user's own limit, which may be used up for speed.
    """
    if precision == "int8" and products_of(graph):
        aim = _USUAL_AIM if most_error is None else _SHARE_OF_LIMIT * most_error
        return _mixed_with_int8(graph, trials[:: -(-len(trials) // _TRIALS_IN_SEARCH)], aim)
    LOWER_PRECISION[precision](graph)
    return graph, 0


def _mixed_with_int8(graph: Graph, trials: list[Trial], aim: float) -> tuple[Graph, float]:
    """The products that integers harm most compute in float32, and as few of them as will do."""

    def mixed(in_float: list[OnnxNode]) -> Graph:
        quantise_products(copy := graph.copy(), {node.outputs[0] for node in in_float})
        return copy

    def is_close(in_float: list[OnnxNode]) -> bool:
        return relative_error(GraphSession(mixed(in_float)).outputs, trials) <= aim

    if is_close([]):
        return mixed([]), 0
    products = _most_harmed_first(graph, trials[0])
    count = bisect.bisect_left(range(len(products)), True, lo=1, key=lambda count: is_close(products[:count]))
    sizes = [graph.constants[node.inputs[1]].size for node in products]
    return mixed(products[:count]), sum(sizes[:count]) / sum(sizes)


def _most_harmed_first(graph: Graph, trial: Trial) -> list[OnnxNode]:
    """The products, by the error that int8 gives each on its exact input. One run computes each of them both ways."""
    probe, products, producers = graph.copy(), products_of(graph), graph.producers()
    for node in products:
        add_integer_product(probe, node, producers, approximate := probe.fresh("approximate"))
        for name in node.outputs[0], approximate:
            port = probe.fresh("probe")
            probe.add_output(name, Port(port, np.dtype(np.float32), (f"{port}_rows", f"{port}_columns")))
    results = GraphSession(probe).outputs(*trial.inputs)[len(graph.outputs) :]
    harm = {
        node: np.square(approximate - exact).mean() / (exact.var() + np.finfo(np.float32).tiny)
        for node, exact, approximate in zip(products, results[::2], results[1::2], strict=True)
    }
    return sorted(products, key=lambda node: -harm[node])
