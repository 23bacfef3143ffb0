"""The fake kernel of the operator in bridge/backward_operator.cpp, which imports this when it is first needed."""

from typing import Any

import torch


def _fake_backward(_number: int, _integers: Any, _tensors: Any, examples: list[torch.Tensor]) -> list[torch.Tensor]:
    return [x.new_empty(x.shape) for x in examples]


torch.library.register_fake("ferrite::backward", _fake_backward)
