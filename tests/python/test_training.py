"""What the forward pass saves, and what the backward pass makes of it."""

import functools
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo import compiled_autograd
from torch.autograd import forward_ad
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts

from comparison import assert_matches_eager, compiled, counting

notes = []


@torch.library.custom_op("training::note", mutates_args=[])
def note(x: torch.Tensor) -> torch.Tensor:
    notes.append(x.untyped_storage().nbytes() and [alive() is not None for alive in watched])
    return x.clone()


watched = []
note.register_fake(torch.empty_like)
note.register_autograd(lambda _, gradient: note(gradient))


def leaf(*shape, device, dtype=None):
    return torch.randn(shape, device=device, dtype=dtype, requires_grad=True)


def saved_by(function, *inputs):
    """The tensors that a call saves, apart from its inputs and the smallest."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        function(*inputs)
    given = {x.data_ptr() for x in inputs}
    return [x for x in saved if x.data_ptr() not in given and x.numel() * x.itemsize > 8192]


def total_bytes(tensors):
    return sum(x.numel() * x.itemsize for x in tensors)


def layer(x, w):
    return x + F.gelu(F.layer_norm(x, x.shape[1:]) @ w) @ w.t()


def test_formulas_are_computed_again(device):
    def function(x):
        return (x.sin() * 2).exp().tanh().sum()

    x = leaf(100, 100, device=device)
    assert saved_by(compiled(function), x) == []
    assert_matches_eager(function, x)


def test_dropout_mask_is_drawn_again(device):
    function = compiled(lambda x: F.dropout(x, 0.3) * 2)
    x = torch.ones(300, 301, device=device, requires_grad=True)
    assert saved_by(function, x) == []
    first, second = function(x), function(x)
    assert not torch.equal(first, second)
    for y in (first, second):
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], y.detach())


@pytest.mark.parametrize("traced", [False, True])
def test_hook_that_rounds_saved_tensors_keeps_the_mask(traced, device):
    def pack(x):
        return x.bfloat16()

    def unpack(x):
        return x.float()

    # AOTAutograd compiles hooks that are graphs into the two passes.
    hooks = map(torch.fx.symbolic_trace, (pack, unpack)) if traced else (pack, unpack)
    x = torch.ones(64, 64, device=device, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(*hooks):
        y = compiled(lambda x: F.dropout((x @ x.detach()).relu() * x))(x)
    (gradient,) = torch.autograd.grad(y, x, (y == 0).float())
    assert not gradient.any()


def test_result_on_a_context_and_operand_of_a_custom_operator_may_be_written(device):
    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.result = x.exp()
            return ctx.result

        @staticmethod
        def backward(ctx, gradient):
            return gradient * ctx.result

    def gradient(wrap):
        x = torch.linspace(0, 1, 5000, device=device, requires_grad=True)
        y, z = wrap(lambda x: (Exp.apply(x.cumsum(0) / 999), note(x).sin() + (x * 2).cos()))(x)
        loss = y.sum() + z.sum()
        with torch.no_grad():
            y.mul_(1)
            x.zero_()
        return torch.autograd.grad(loss, x)

    torch.testing.assert_close(gradient(compiled), gradient(lambda function: function), rtol=1e-4, atol=1e-4)


def test_norm_and_activation_save_their_input_alone(device):
    def function(x, w, scale):
        return F.silu(F.group_norm((x @ w).float(), 4, scale)).sum()

    x, w = (leaf(*shape, device=device, dtype=torch.bfloat16) for shape in ((4, 8, 500), (500, 500)))
    assert total_bytes(saved_by(compiled(function), x, w, leaf(8, device=device))) == total_bytes([x])


def test_residual_stream_is_not_built_again_from_its_start(device):
    def function(x, w):
        for _ in range(6):
            x = x + (x.sin().bfloat16() @ w)
        return x.sum()

    saved = saved_by(compiled(function), leaf(64, 128, device=device), leaf(128, 128, device=device).bfloat16())
    assert sum(x.dtype == torch.float32 for x in saved) >= 2


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("residual_outside", [False, True])
def test_checkpoints_save_only_what_lies_between_them(residual_outside, dynamic, device):
    def function(x, w):
        for _ in range(4):
            y = checkpoint(layer, x, w, use_reentrant=False)
            x = x + y if residual_outside else y
        return x.sum()

    x, w = leaf(256, 32, device=device), (torch.randn(32, 128, device=device) / 8).requires_grad_()
    optimized = compiled(function, dynamic=dynamic)
    added = assert_matches_eager(function, x, w, optimized=optimized)
    assert added.externs == (set() if device == "cpu" else {"mm"})
    assert total_bytes(saved_by(optimized, x, w)) == 3 * total_bytes([x])


def test_selective_checkpoint_keeps_what_its_policy_says(device):
    def policy(_, op, *_args, **_kwargs):
        return CheckpointPolicy.MUST_SAVE if op is torch.ops.aten.mm.default else CheckpointPolicy.PREFER_RECOMPUTE

    contexts = functools.partial(create_selective_checkpoint_contexts, policy)

    def function(x, w):
        return checkpoint(layer, x, w, use_reentrant=False, context_fn=contexts).sum()

    x, w = leaf(256, 32, device=device), leaf(32, 128, device=device)
    assert [x.shape for x in saved_by(compiled(function), x, w)] == [(256, 128)]
    assert_matches_eager(function, x, w)


@pytest.mark.parametrize("eager_rng", [False, True])
def test_checkpoint_repeats_its_random_numbers_and_leaves_the_generator(eager_rng, device):
    def noisy(x):
        return F.dropout(x, 0.5) * x * torch.poisson(torch.full_like(x, 3))

    function = compiled(lambda x: checkpoint(noisy, x, use_reentrant=False), options={"eager_rng": eager_rng})
    x = torch.ones(200, 100, device=device, requires_grad=True)
    state = torch.get_rng_state if device == "cpu" else torch.cuda.get_rng_state
    with counting() as added:
        y = function(x)
        torch.rand(5, device=device)
        before = state()
        y.sum().backward()
    assert torch.equal(state(), before)
    torch.testing.assert_close(x.grad, 2 * y.detach())
    assert saved_by(function, x) == []
    assert not any(name.startswith("python") for name in added.externs)


def test_saved_tensors_are_freed_as_backward_uses_them(device):
    def function(x, w):
        for _ in range(3):
            x = note(x @ w).tanh()
        return x.sum()

    def watch(x):
        if x.shape == (50, 8):
            watched.append(weakref.ref(x.untyped_storage()))
        return x

    watched.clear()
    with torch.autograd.graph.saved_tensors_hooks(watch, lambda x: x):
        loss = compiled(function)(torch.randn(50, 8, device=device), leaf(8, 8, device=device))
    notes.clear()
    loss.backward()
    alive = [sum(each) for each in notes]
    assert alive[0] > alive[1] > alive[2]


def test_graph_can_be_retained_on_any_call(device):
    def function(x, w, at):
        hidden = (x @ w).relu()
        return hidden.index_put((at,), hidden[:2] * 2).square().sum()

    inputs = leaf(6, 5, device=device), leaf(5, 5, device=device), torch.tensor([4, 1], device=device)
    expected = torch.autograd.grad(function(*inputs), inputs[:2])
    optimized = compiled(function)
    for keeps in ([False], [True, True, False]):
        loss = optimized(*inputs)
        for keep in keeps:
            torch.testing.assert_close(torch.autograd.grad(loss, inputs[:2], retain_graph=keep), expected)


@pytest.mark.parametrize("where", ["inside", "input", "result"])
def test_backward_sees_what_forward_saw(where, device):
    def function(x, shift):
        shifted = x + shift
        waves = (shifted * 2).sin()
        if where == "inside":
            shift.add_(1)
        return waves, shifted

    def gradient(function):
        x, shift = (torch.linspace(0, 1, 5000, device=device) for _ in range(2))
        waves, shifted = function(x.requires_grad_(), shift)
        with torch.no_grad():
            for changed in {"inside": [], "input": [x, shift], "result": [shifted]}[where]:
                changed.mul_(3)
        return torch.autograd.grad(waves.sum(), x)

    torch.testing.assert_close(gradient(compiled(function)), gradient(function))


@pytest.mark.parametrize("changed", ["input", "result", "view"])
def test_changing_what_eager_saves_raises_or_changes_nothing(changed, device):
    x, w = leaf(40, 40, device=device), leaf(40, 40, device=device)

    def function(x, w):
        product = x @ w
        return (product.sin() / 8).exp(), product[1:].t()

    expected = torch.autograd.grad(function(x, w)[0].sum(), w)
    y, view = compiled(function)(x, w)
    loss = y.sum()
    with torch.no_grad():
        {"input": x, "result": y, "view": view}[changed].zero_()
    try:
        got = torch.autograd.grad(loss, w)
    except RuntimeError as error:
        assert "modified by an inplace operation" in str(error)  # noqa: PT017 - both outcomes are right
    else:
        torch.testing.assert_close(got, expected)


def test_backward_may_write_to_a_buffer(device):
    class Count(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, seen):
            ctx.save_for_backward(seen)
            return x * (seen + 1)

        @staticmethod
        def backward(ctx, gradient):
            (seen,) = ctx.saved_tensors
            scaled = gradient * (seen + 1)
            seen.add_(gradient)
            return scaled, None

    assert_matches_eager(
        lambda x, seen: Count.apply(x, seen).sin(), leaf(9, device=device), torch.ones(9, device=device)
    )


def test_sizes_that_depend_on_data_reach_backward(device):
    def function(x, w):
        picked = x[x[:, 0] > 0]
        return (picked @ w).tanh().sum(0), picked.cos()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_matches_eager(function, leaf(20, 4, device=device), leaf(4, 4, device=device))


def test_jagged_tensors_train(device):
    def function(values, w):
        return F.linear(values, w).sin()

    values, w = leaf(7, 4, device=device), leaf(4, 4, device=device)
    jagged = torch.nested.nested_tensor_from_jagged(values, torch.tensor([0, 2, 7], device=device))
    results = compiled(function)(jagged, w).values(), function(values, w)
    torch.testing.assert_close(*((y, torch.autograd.grad(y.sum(), (values, w))) for y in results))


def test_forward_mode_tangents_are_kept(device):
    function, x = compiled(lambda x: x.sin() * 2, fullgraph=False), torch.randn(5, device=device)
    function(x)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(function(forward_ad.make_dual(x, torch.ones_like(x)))).tangent
    torch.testing.assert_close(tangent, x.cos() * 2)


def test_batched_gradients_raise_and_name_the_remedy(device):
    with pytest.raises(RuntimeError, match="jacrev"):
        torch.autograd.functional.jacobian(
            compiled(lambda x: x.sin() * 2), torch.ones(3, device=device), vectorize=True
        )


@pytest.mark.parametrize("wrap", [compiled, lambda function: function])
def test_running_statistics_may_move_before_backward(wrap, device):
    norm, x = nn.BatchNorm1d(40).to(device).eval(), leaf(50, 40, device=device)
    expected = torch.autograd.grad(norm(x).sin().sum(), [x, *norm.parameters()])
    loss = compiled(lambda x: norm(x).sin().sum())(x)
    wrap(norm.train())(x * 3 + 5)
    torch.testing.assert_close(torch.autograd.grad(loss, [x, *norm.parameters()]), expected, rtol=1e-4, atol=1e-4)


def small_network(device):
    return nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1)).to(device, torch.float64)


@pytest.mark.parametrize("trainable", [False, True])
def test_second_derivative_raises_and_names_the_remedy(trainable, device):
    network = small_network(device).requires_grad_(trainable)
    function, x = compiled(lambda x: network(x).sum()), torch.randn(3, dtype=torch.float64, device=device)
    for differentiate in (torch.autograd.functional.hessian, lambda f, x: torch.autograd.functional.hvp(f, x, x)):
        with pytest.raises(RuntimeError, match=r"torch\.func\.grad"):
            differentiate(function, x)
    # The first derivative is still right, when its graph is asked for and not used.
    (gradient,) = torch.autograd.grad(function(x.requires_grad_()), x, create_graph=True)
    torch.testing.assert_close(gradient, torch.autograd.grad(network(x).sum(), x)[0])


@pytest.mark.parametrize(
    "transform",
    [
        torch.func.hessian,
        torch.func.grad,
        torch.func.jacrev,
        torch.func.jacfwd,
        lambda f: torch.func.jacrev(torch.func.grad(f)),
    ],
)
def test_inner_derivatives_work_and_train(transform, device):
    network, x = small_network(device), torch.randn(3, dtype=torch.float64, device=device)
    function = transform(lambda x: network(x).sum())

    def observe(function):
        derivative = function(x)
        return derivative, torch.autograd.grad(derivative.square().sum(), network[0].weight)

    torch.testing.assert_close(observe(compiled(function)), observe(function), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("backend", ["ferrite", "eager"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_autograd_keeps_side_effects(backend, dynamic, device):
    def function(x, w, bias):
        return layer(note(F.dropout(x, 0.5)), w) + bias

    optimized = compiled(function, dynamic=dynamic)
    for rows in (6, 7):
        inputs = [leaf(*shape, device=device) for shape in ((rows, 4), (4, 5), (rows, 4))]
        loss = optimized(*inputs).sum()
        expected = torch.autograd.grad(loss, inputs, retain_graph=True)
        hooked = []
        inputs[1].register_hook(hooked.append)
        notes.clear()
        with compiled_autograd._enable(torch.compile(backend=backend)):
            loss.backward()
        torch.testing.assert_close([x.grad for x in inputs], list(expected))
        assert len(notes) == len(hooked) == 1


def test_compiled_autograd_gives_a_sparse_gradient():
    table, ids = nn.Embedding(9, 4, sparse=True), torch.tensor([1, 7, 1])
    with compiled_autograd._enable(torch.compile(backend="eager")):
        compiled(lambda ids: table(ids).sin().sum())(ids).backward()
    (expected,) = torch.autograd.grad(table(ids).sin().sum(), table.weight)
    torch.testing.assert_close(table.weight.grad.to_dense(), expected.to_dense())


def test_hooks_inside_a_graph_run_under_compiled_autograd(device):
    seen = []

    def function(x):
        y = x.sin()
        y.register_hook(lambda gradient: seen.append(1) or gradient * 2)
        return y.exp().sum()

    x = leaf(7, device=device)
    with compiled_autograd._enable(torch.compile(backend="ferrite")):
        compiled(function)(x).backward()
    assert seen == [1]
    torch.testing.assert_close(x.grad, torch.autograd.grad(function(x), x)[0])
