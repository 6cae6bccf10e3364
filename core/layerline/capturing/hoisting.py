"""Moves what follows from a step's constant inputs alone into a program of its own, which runs once."""

from itertools import islice

import attrs

from .formulas import Formula
from .program import Node, Program, mapped, needed_for


def hoisted(program: Program, count: int) -> tuple[Program | None, Program]:
    """A program on the first `count` inputs, if anything follows from those alone, and the rest.

    The rest has all the old inputs, and then one for each result of the first, under the name of that result.
    """
    inputs = [program.input, *program.inputs.values()][:count]
    outputs, sizes = [program.output, *program.outputs.values()], sum(len(x.shape) for x in inputs)
    constant: set[Node | Formula] = {*inputs, *(Formula("input", index) for index in range(sizes))}

    def is_constant(value: object) -> bool:
        if isinstance(value, Formula) and value.function != "input" and value not in constant:
            return all(map(is_constant, value.operands))
        return value in constant if isinstance(value, Node | Formula) else True

    for node in program.nodes if count else ():
        if node not in outputs and all(map(is_constant, (*node.operands(), *node.shape))):
            constant.add(node)
    moving = [node for node in program.nodes if node not in constant]
    read = (x for node in moving for x in node.operands() if isinstance(x, Node))
    results = list(dict.fromkeys(x for x in read if x in constant and x not in inputs))
    if not results:
        return None, program
    named = {f"derived.{number}" if number else "derived": x for number, x in enumerate(results)}
    start = attrs.evolve(
        program,
        nodes=needed_for(results, program.nodes),
        output=results[0],
        conditions=(),
        inputs=dict(islice(program.inputs.items(), count - 1)),
        outputs=dict(islice(named.items(), 1, None)),
        in_place={},
        output_name="derived",
    )
    stand_ins = {x: Node("input", (), {}, x.shape, x.dtype, x.owner) for x in results}
    for node in moving:
        node.args, node.kwargs = mapped(
            lambda x: stand_ins.get(x, x) if isinstance(x, Node) else x, (node.args, node.kwargs)
        )
    further = {**program.inputs, **{name: stand_ins[x] for name, x in named.items()}}
    return start, attrs.evolve(program, nodes=tuple(moving), inputs=further)
