"""What the fast route may meet in a graph. The tests run all of it against eager, through both routes."""

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import Node

from ferrite._layouts import may_change_layout
from ferrite._native import bridge
from ferrite._operators import TORCH_DIRECTORY, describe

# Their functions act through the dispatcher, or on numbers. A change of a global mode is noticed afterwards.
_MODULES = {
    *("_operator", "math", "builtins", "torch", "torch._tensor", "torch.functional", "torch.nn.functional"),
    *("torch._C._nn", "torch._C._linalg", "torch._C._special", "torch._C._fft"),
    *("torch.amp.autocast_mode", "torch.nn.attention"),
}
_C: Any = torch._C
_OTHER_FUNCTIONS = (_C._set_grad_enabled, _C._log_api_usage_once, _C._autograd._get_data_attr)
# These reach past the dispatcher, to memory or to autograd.
_REFUSED_NAMES = {
    *("backward", "data_ptr", "record_stream", "register_hook", "retain_grad", "storage", "storage_offset"),
    *("untyped_storage", "set_", "resize_", "resize_as_", "_base", "grad", "grad_fn", "_version"),
}
# A stand-in does not know its offset, so these may not give one.
OFFSET_POSITIONS = {torch.ops.aten.as_strided.default: 3, torch.ops.aten.as_strided_scatter.default: 4}
# Operators without a lowering. None writes, and the sizes of their results follow from those of their arguments.
_LEFT_TO_PYTORCH = """
    _assert_async.msg _assert_tensor_metadata _cdist_backward _chunk_cat _efficientzerotensor _embedding_bag
    _embedding_bag_backward _embedding_bag_per_sample_weights_backward _linalg_check_errors _linalg_det _linalg_eigh
    _linalg_slogdet _linalg_solve_ex _linalg_svd _pdist_backward _pdist_forward _scaled_dot_product_cudnn_attention
    _scaled_dot_product_cudnn_attention_backward _scaled_dot_product_efficient_attention
    _scaled_dot_product_efficient_attention_backward _scaled_dot_product_flash_attention
    _scaled_dot_product_flash_attention_backward _scaled_dot_product_flash_attention_for_cpu
    _scaled_dot_product_flash_attention_for_cpu_backward _trilinear _upsample_bilinear2d_aa
    _upsample_bilinear2d_aa_backward addbmm addmv addr baddbmm block_diag bucketize.Tensor cauchy cholesky_inverse
    cholesky_solve dist embedding_dense_backward erfinv fractional_max_pool2d
    fractional_max_pool2d_backward fractional_max_pool3d fractional_max_pool3d_backward frexp.Tensor geometric geqrf
    grid_sampler_2d grid_sampler_2d_backward grid_sampler_3d grid_sampler_3d_backward i0 igamma igammac
    isin.Tensor_Tensor kthvalue ldexp.Tensor linalg_cholesky_ex linalg_cross linalg_householder_product linalg_inv_ex
    linalg_lu linalg_lu_factor_ex linalg_lu_solve linalg_matrix_exp linalg_pinv.atol_rtol_tensor linalg_qr
    linalg_solve_triangular linspace.Tensor_Tensor logcumsumexp logspace logspace.Tensor_Tensor lu_unpack
    masked_scatter_backward max_unpool2d max_unpool3d median median.dim mode multinomial mv mvlgamma nanmedian
    nanmedian.dim narrow_copy nextafter nonzero_static ormqr polygamma put renorm rot90 rrelu_with_noise_backward
    rrelu_with_noise_functional searchsorted.Tensor sort sort.stable topk triangular_solve upsample_bicubic2d_backward
    upsample_bilinear2d_backward upsample_linear1d_backward upsample_trilinear3d_backward
"""


def name_of(target: object) -> str:
    if isinstance(target, (str, OpOverload, OpOverloadPacket, HigherOrderOperator)):
        return str(target)
    owner = getattr(target, "__objclass__", target)  # of a method
    return f"{getattr(owner, '__module__', None)}.{getattr(target, '__name__', type(target).__name__)}"


def is_allowed_call(node: Node) -> bool:
    """For a node of Dynamo's graph."""
    if node.op == "call_method":
        return node.target not in _REFUSED_NAMES
    if node.op == "call_module":
        return False
    return _is_allowed_function(node.target) and not (node.target is getattr and node.args[1] in _REFUSED_NAMES)


def _is_allowed_function(target: Any) -> bool:
    if isinstance(target, (OpOverload, OpOverloadPacket)):
        return str(target).startswith(("aten.", "prims."))
    module, _, name = name_of(target).rpartition(".")
    is_method = getattr(target, "__objclass__", None) is torch._C.TensorBase
    return (
        (module in _MODULES or is_method or target in _OTHER_FUNCTIONS)
        and name not in _REFUSED_NAMES
        and is_own(target)
    )


def is_own(target: Callable[..., Any]) -> bool:
    """A user's wrapper may bear the name of what it wraps."""
    return not isinstance(target, FunctionType) or target.__code__.co_filename.startswith(TORCH_DIRECTORY)


def is_allowed_operator(op: OpOverload, args: Sequence[Any]) -> bool:
    """For a call below functionalization, on fake tensors."""
    if (offset := OFFSET_POSITIONS.get(op)) is not None:
        return len(args) == offset and _only_renames(args[0], *args[-2:])
    described = describe(op)
    return (
        described.name in _operators()
        and described.effect != bridge.Effect.MUTATING
        and not may_change_layout(op, args)
    )


def _only_renames(x: torch.Tensor, sizes: Sequence[Any], strides: Sequence[Any]) -> bool:
    view = x.as_strided(sizes, strides)
    return all(map(is_non_overlapping_and_dense_or_false, (x, view))) and bool(view.numel() == x.numel())


@functools.cache
def _operators() -> set[str]:
    others = {f"aten::{name}" if "." in name else f"aten::{name}.default" for name in _LEFT_TO_PYTORCH.split()}
    # PyTorch's Python dispatcher replaces this one, which writes although its schema does not say so.
    return (others | set(bridge.lowered_operators())) - {"aten::native_batch_norm.default"}
