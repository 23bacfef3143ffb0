"""Translates PyTorch's symbolic sizes and tensor metadata into the core's expressions and types."""

import functools
from collections.abc import Iterable
from typing import Any, TypeGuard

import sympy
import torch
from torch.fx.experimental.sym_node import SymNode

from ferrite._native import bridge

DTYPE_NAMES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float8_e4m3fn: "f8e4m3",
    torch.float8_e5m2: "f8e5m2",
}
_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}

# By class name, which sympy's functions and PyTorch's replacements for them share.
_FUNCTIONS = {
    "Add": bridge.Expr.add,
    "Mul": bridge.Expr.mul,
    "FloorDiv": bridge.Expr.floor_div,
    "CleanDiv": bridge.Expr.floor_div,
    "Mod": bridge.Expr.mod,
    "PythonMod": bridge.Expr.mod,
    "Min": bridge.Expr.min,
    "Max": bridge.Expr.max,
}
_MINUS_ONE = bridge.Expr(-1)
_ROUNDED_QUOTIENTS = {
    "FloorToInt": bridge.Expr.floor_div,
    "CeilToInt": lambda a, b: a.mul(_MINUS_ONE).floor_div(b).mul(_MINUS_ONE),
}


def is_symbolic_integer(value: object) -> TypeGuard[torch.SymInt]:
    """The size of a jagged dimension is a SymInt too, but stands for no number."""
    return isinstance(value, torch.SymInt) and isinstance(value.node, SymNode) and not value.node.is_nested_int()


def is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not (
        tensor.is_nested or tensor.is_meta or tensor.is_neg() or tensor.is_conj()
    )


def empty_of(given: Any, symbols: list[Any], dtype: torch.dtype | None = None) -> torch.Tensor:
    """A tensor of the core's type. One complex dtype stands for all that the core does not know."""
    name, cuda_index, sizes, strides = given.evaluated(symbols)
    device = torch.device("cpu") if cuda_index < 0 else torch.device("cuda", cuda_index)
    return torch.empty_strided(sizes, strides, dtype=dtype or _DTYPES.get(name, torch.complex64), device=device)


class Symbols:
    """The expressions that are known so far in one graph. Nothing here adds a guard."""

    def __init__(self) -> None:
        self._known: dict[sympy.Expr, Any] = {}
        self._values: list[torch.SymInt] = []  # by symbol
        self._opaque: list[object] = []

    @property
    def count(self) -> int:
        return len(self._values)

    @property
    def examples(self) -> dict[int, int]:
        return {k: value.node.hint for k, value in enumerate(self._values) if isinstance(value.node.hint, int)}

    def find(self, value: torch.SymInt) -> Any:
        """Returns the one object for `value`'s expression, or None if known symbols cannot give it."""
        return self._translate(value.node.expr)

    def declare_plain_symbols(self, inputs: Iterable[object]) -> None:
        """Declares the symbols that inputs give directly, so that `2*s0` is known even where it comes before `s0`."""
        for value in inputs:
            is_tensor = isinstance(value, torch.Tensor) and is_plain(value)
            numbers = (*value.shape, *value.stride()) if isinstance(value, torch.Tensor) and is_tensor else (value,)
            for number in numbers:
                if isinstance(number, torch.SymInt) and is_symbolic_integer(number) and number.node.expr.is_Symbol:
                    self._declare(number, is_size=is_tensor)

    def type_of(self, value: object) -> Any:
        """Returns the type of an input or a result. A size that is not known yet becomes a symbol, read from it."""
        if isinstance(value, torch.SymInt) and is_symbolic_integer(value):
            return bridge.Type.integer(self._declare(value, is_size=False))
        if not isinstance(value, torch.Tensor) or not is_plain(value):
            self._opaque.append(value)
            return bridge.Type.opaque(len(self._opaque))
        device = value.device
        if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
            raise NotImplementedError(f"Ferrite compiles for CPUs and NVIDIA GPUs, and this graph uses {device}.")
        sizes, strides = (
            [n if isinstance(n, int) else self._declare(n, is_size=True) for n in numbers]
            for numbers in (value.shape, value.stride())
        )
        cuda_index = -1 if device.type == "cpu" else device.index
        return bridge.Type.tensor(DTYPE_NAMES.get(value.dtype, "other"), cuda_index, sizes, strides)

    def example_of(self, given: Any) -> Any:
        """The inverse of `type_of`, under a fake mode. An opaque value that the core has made itself is a tensor."""
        if given.is_tensor:
            return empty_of(given, self._values)
        (number,) = given.evaluated(self._values)
        if given.is_opaque:
            return self._opaque[number - 1] if number else torch.empty(0, device="cpu")
        return number

    def _declare(self, value: torch.SymInt, *, is_size: bool) -> Any:
        found = self.find(value)
        if found is not None:
            return found
        expr = value.node.expr
        make = bridge.Expr.size if is_size or expr.is_nonnegative else bridge.Expr.integer
        self._known[expr] = make(self.count)
        self._values.append(value)
        return self._known[expr]

    def _translate(self, expr: sympy.Expr) -> Any:
        if expr in self._known:
            return self._known[expr]
        if expr.is_Integer:
            return self._known.setdefault(expr, bridge.Expr(int(expr)))
        function, operands = _FUNCTIONS.get(type(expr).__name__), expr.args
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            function, operands = bridge.Expr.mul, [expr.base] * int(expr.exp)
        if type(expr).__name__ in _ROUNDED_QUOTIENTS and type(expr.args[0]).__name__ == "IntTrueDiv":
            function, operands = _ROUNDED_QUOTIENTS[type(expr).__name__], expr.args[0].args
        if function is None:
            return None
        translated = [self._translate(operand) for operand in operands]
        if any(operand is None for operand in translated):
            return None
        return self._known.setdefault(expr, functools.reduce(function, translated))
