"""Settles the Python floats that Dynamo has made symbolic, as it does all of them under `dynamic=True`.

Such a float arrives as a tensor of one element, followed by a call of `item`. AOTAutograd would trace the whole graph
to learn which of them must be constants after all, and then have Dynamo start again.
"""

import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.symbolic_convert import TensorifyState
from torch.fx import GraphModule, Node
from torch.utils._sympy.symbol import SymT, symbol_is_type

# Each with the operands that may be the other one, a tensor.
_ARITHMETIC: dict[object, slice] = {
    **dict.fromkeys((operator.add, operator.sub, operator.mul, operator.truediv), slice(2)),
    **dict.fromkeys((operator.iadd, operator.isub, operator.imul, operator.itruediv), slice(1)),
}
# Their floats get no guard from Dynamo, and become constants under AOTAutograd too.
_WITH_SETTINGS = {F.embedding, F.embedding_bag, F.leaky_relu, F.elu, F.celu, F.softplus, F.hardtanh, F.threshold}


def restart_for_constant_floats(graph: GraphModule) -> None:
    """Has Dynamo start again without the floats that must be constants, unless others need AOTAutograd."""
    floats = {node: node.meta["example_value"].node for node in graph.graph.nodes if _reads_float(node)}
    constants = [
        number
        for node, number in floats.items()
        if number.expr.is_number or {user.target for user in node.users} <= _WITH_SETTINGS
    ]
    kept = [number.expr for node, number in floats.items() if can_stay_tensor(node)]
    if not constants or len(constants) + len(kept) < len(floats):
        return
    # Also those of other graphs, into which DDP has split this frame.
    symbols = [symbol for symbol in constants[0].shape_env.backed_var_to_val if symbol_is_type(symbol, SymT.FLOAT)]
    if names := [str(each) for each in symbols if each not in kept and not TensorifyState.should_specialize(str(each))]:
        for name in names:
            TensorifyState.specialize(name)
        raise TensorifyScalarRestartAnalysis


def can_stay_tensor(node: Node) -> bool:
    """Whether `node` reads a float whose users compute the same from its tensor."""
    if not _reads_float(node) or node.meta["example_value"].node.expr.is_number or not node.users:
        return False
    return all(any(map(_decides_dtype, user.args[_ARITHMETIC.get(user.target, slice(0))])) for user in node.users)


def _reads_float(node: Node) -> bool:
    if node.op != "call_method" or node.target != "item" or node.all_input_nodes[0].op != "placeholder":
        return False
    value = node.meta.get("example_value")
    return isinstance(value, torch.SymFloat) and value.node.has_hint()


def _decides_dtype(operand: Any) -> bool:
    x = operand.meta.get("example_value") if isinstance(operand, Node) else None
    return isinstance(x, torch.Tensor) and x.is_floating_point() and x.dim() > 0
