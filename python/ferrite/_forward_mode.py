"""Notices forward-mode differentiation, whose derivatives a compiled graph would silently drop."""

from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import GlobalStateSource
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.autograd import forward_ad


def has_forward_gradients() -> bool:
    """Whether the caller is in a level of forward-mode differentiation. Dynamo will compile again if that changes."""
    install_guard(GlobalStateSource().make_guard(GuardBuilder.DUAL_LEVEL))
    return max(InstructionTranslator.current_tx().output.dual_level, forward_ad._current_level) >= 0
