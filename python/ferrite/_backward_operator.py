"""The fake kernel of the operator in bridge/backward_operator.cpp, which imports this when it is first needed."""

from typing import Any

import torch


def _fake_backward(*arguments: Any) -> list[torch.Tensor]:
    return [x.new_empty(x.shape) for x in arguments[-1]]


torch.library.register_fake("ferrite::backward", _fake_backward)
