"""Objects of C++ classes, whose methods have effects."""

import pytest
import torch
from torch.utils.cpp_extension import load_inline

from comparison import compiled

SOURCE = """
#include <ATen/core/Tensor.h>
#include <torch/custom_class.h>
#include <torch/library.h>

struct Stack : torch::CustomClassHolder {
  std::vector<at::Tensor> items;
};
using Self = c10::intrusive_ptr<Stack>;

TORCH_LIBRARY(ferrite_bound, m) {
  m.class_<Stack>("Stack")
      .def(torch::init<>())
      .def("push", [](const Self& self, at::Tensor x) { self->items.push_back(x); })
      .def("pop", [](const Self& self) { at::Tensor x = self->items.back(); self->items.pop_back(); return x; })
      .def("items", [](const Self& self) { return self->items; })
      .def("__obj_flatten__", [](const Self& self) {
        return std::make_tuple(std::tuple(std::string("held"), self->items));
      });
}
"""


class FakeStack:
    def __init__(self, held):
        self.held = held

    @classmethod
    def __obj_unflatten__(cls, flat):
        return cls(**dict(flat))

    def push(self, x):
        self.held.append(x)

    def pop(self):
        return self.held.pop()


@pytest.fixture(scope="module")
def stack_class(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("torchbind"))
    load_inline("ferrite_bound", SOURCE, is_python_module=False, no_implicit_headers=True, build_directory=folder)
    torch._library.register_fake_class("ferrite_bound::Stack", FakeStack)
    return torch.classes.ferrite_bound.Stack


def test_methods_run_in_order_and_what_they_keep_stays_whole(stack_class):
    def function(stack, x, at):
        kept = x.sin()
        stack.push(kept)
        stack.push(x + 1)
        stack.push(x * 2)
        stack.pop()
        return stack.pop().index_fill(0, at, 5) + kept.index_fill(0, at, 7)

    x, at = torch.randn(9), torch.tensor([1, 4])
    ours, eager = stack_class(), stack_class()
    torch.testing.assert_close(compiled(function)(ours, x, at), function(eager, x, at))
    torch.testing.assert_close(ours.items(), eager.items())
