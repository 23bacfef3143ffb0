"""Whole jobs, each written as a user would write it, against eager."""

import copy
import functools
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical, Independent, Normal, kl_divergence
from torch.optim.lr_scheduler import CosineAnnealingLR, OneCycleLR
from transformers import CompileConfig, LlamaConfig, LlamaForCausalLM, MixtralConfig, MixtralForCausalLM

from comparison import assert_as_accurate, compiled, counting

VOCABULARY = 211
SMALL_DECODER = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,  # with smaller weights, the context hardly matters to the next token
    "pad_token_id": 0,
    "eos_token_id": None,
}


def flat(tensors):
    return torch.cat([x.detach().flatten() for x in tensors])


def assert_job_matches_eager(job, model, **settings):
    """`job(model, wrap)` compiles with `wrap`, and returns tensors. Returns what compiling added to the counters."""

    def run(model, wrap=lambda function: function):
        torch.manual_seed(1)
        return job(model, wrap)

    with counting() as added:
        got = run(copy.deepcopy(model), functools.partial(compiled, **settings))
    assert added.graphs > 0
    for each in zip(got, run(copy.deepcopy(model)), run(copy.deepcopy(model).double()), strict=True):
        assert_as_accurate(*each)
    return added


def generate(model, ids, **settings):
    mask = torch.ones_like(ids)
    mask[0, :2] = 0  # the first prompt is the shorter one
    result = model.generate(
        ids * mask,
        attention_mask=mask,
        max_new_tokens=6,
        do_sample=False,
        cache_implementation="static",
        output_logits=True,
        return_dict_in_generate=True,
        **settings,
    )
    return result.sequences, torch.stack(result.logits)


@pytest.mark.filterwarnings("ignore:Ferrite ignores Inductor's mode")  # CompileConfig asks for "reduce-overhead"
@pytest.mark.parametrize("way", ["forward", "compile_config"])
def test_generation_with_a_static_cache(way, device):
    model = LlamaForCausalLM(LlamaConfig(**SMALL_DECODER)).to(device).eval()
    eager, exact = copy.deepcopy(model), copy.deepcopy(model).double()
    if way == "forward":
        model.forward = compiled(model.forward)
        settings = {"disable_compile": True}  # or on a GPU, transformers would compile with Inductor too
    else:
        settings = {"compile_config": CompileConfig(backend="ferrite")}
        settings["compile_config"]._compile_all_devices = True  # or it compiles nothing on a CPU

    graphs = []
    for length in (5, 9, 14, 7, 21):
        ids = torch.randint(1, VOCABULARY, (2, length), device=device)
        with counting() as added:
            got = generate(model, ids, **settings)
        graphs.append(added.graphs)
        for each in zip(got, *(generate(m, ids, disable_compile=True) for m in (eager, exact)), strict=True):
            assert_as_accurate(*each)
    assert graphs[0] > 0
    assert graphs[-2:] == [0, 0]


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("experts", ["eager", "batched_mm", "grouped_mm"])
def test_mixture_of_experts(experts, training, device):
    # PyTorch traces grouped products in bfloat16 only. Rounding would then change the routes, so all are taken.
    dtype, count = (torch.bfloat16, 2) if experts == "grouped_mm" else (torch.float32, 4)
    config = MixtralConfig(**SMALL_DECODER, num_local_experts=count, output_router_logits=True, use_cache=False)
    # Each batch sends other numbers of tokens to the experts.
    batches = torch.randint(1, VOCABULARY, (2, 2, 12), device=device)

    def job(model, wrap):
        # There is no grouped product in float64.
        model.set_experts_implementation("eager" if model.dtype == torch.float64 else experts)
        forward, results = wrap(model.train(training)), []
        for ids in batches:
            with torch.set_grad_enabled(training):
                output = forward(ids, labels=ids)
            results += [flat([output.logits, output.loss, output.aux_loss]).to(model.dtype), flat(output.router_logits)]
            if training:
                results.append(flat(torch.autograd.grad(output.loss, [*model.parameters()], materialize_grads=True)))
        return results

    model = MixtralForCausalLM(config).to(device, dtype)
    model.set_experts_implementation("eager")
    model(batches[0])  # installs the hooks for the router's logits, which Dynamo cannot trace
    # The "eager" loop over experts branches on data.
    assert_job_matches_eager(job, model, fullgraph=experts != "eager")


class LowRankAdapter(nn.Module):
    def __init__(self, base, rank=8):
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x):
        return self.base(x) + 2 * self.up(self.down(x))


# With the `kernels` package installed, attention sets a context variable, which Dynamo refuses inside a checkpoint.
@torch._dynamo.config.patch(skip_fwd_side_effects_in_bwd_under_checkpoint=True)
def test_lora_fine_tuning(device):
    model = LlamaForCausalLM(LlamaConfig(**SMALL_DECODER, use_cache=False)).requires_grad_(False)
    for layer in model.model.layers:
        attention = layer.self_attn
        attention.q_proj, attention.v_proj = LowRankAdapter(attention.q_proj), LowRankAdapter(attention.v_proj)
    (getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable)()
    # transformers adds a hook for the sake of reentrant checkpoints, and Dynamo breaks the graph at it.
    model.disable_input_require_grads()
    batches = torch.randint(1, VOCABULARY, (3, 2, 16), device=device)

    def job(model, wrap):
        forward, adapters = wrap(model.train()), [p for p in model.parameters() if p.requires_grad]
        optimizer, before = torch.optim.AdamW(adapters, lr=3e-3), flat(adapters)
        losses, gradients = [], []
        for _ in range(5):
            optimizer.zero_grad()
            for ids in batches:
                with torch.autocast(device, torch.bfloat16):
                    loss = forward(ids, labels=ids).loss
                (loss / len(batches)).backward()
                losses.append(loss.item())
            assert nn.utils.clip_grad_norm_(adapters, 0.1) > 0.1
            gradients.append(flat(p.grad for p in adapters))
            optimizer.step()
        assert losses[-1] < losses[len(batches) - 1] - 0.1
        return flat(gradients), flat(adapters) - before

    assert assert_job_matches_eager(job, model.to(device)).graphs == 2


def train_with_scheduler(model, wrap, make_optimizer, make_scheduler, steps):
    parameters = [*model.parameters()]
    optimizer = make_optimizer(parameters)
    scheduler, step = make_scheduler(optimizer), wrap(optimizer.step)
    for _ in range(steps):
        # Gradients that do not depend on the weights keep rounding errors from feeding back.
        for p in parameters:
            p.grad = (torch.randn(p.shape) + 0.5).to(p)
        step()
        scheduler.step()
    return [flat(parameters), *(flat(optimizer.state[p][key] for p in parameters) for key in ("exp_avg", "exp_avg_sq"))]


def scheduled_adamw(device, make_scheduler=lambda optimizer: CosineAnnealingLR(optimizer, 100), *, lr, **settings):
    """Returns the number of graphs in 100 steps, and Ferrite's warnings."""
    model = nn.Sequential(nn.Linear(24, 40), nn.Linear(40, 8)).to(device)

    def run(wrap):
        torch.manual_seed(1)
        make_optimizer = functools.partial(torch.optim.AdamW, lr=copy.deepcopy(lr), **settings)
        return train_with_scheduler(copy.deepcopy(model), wrap, make_optimizer, make_scheduler, 100)

    with counting() as added, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        got = run(functools.partial(compiled, fullgraph=False))
    # Dynamo traces AdamW's capturable form, which computes the bias corrections in float32 and not in Python.
    torch.testing.assert_close(got, run(lambda f: f), rtol=1e-5, atol=1e-5)
    return added.graphs, [str(each.message) for each in caught if "step again" in str(each.message)]


def test_adamw_with_a_tensor_rate_compiles_once(device):
    assert scheduled_adamw(device, lr=torch.tensor(0.01)) == (1, [])


def test_adamw_with_a_float_rate_compiles_twice_without_foreach(device):
    assert scheduled_adamw(device, lr=0.01, foreach=False) == (2, [])


def test_adamw_with_a_float_rate_warns_once_with_foreach(device):
    graphs, (message,) = scheduled_adamw(device, lr=0.01, foreach=True)
    assert graphs > 2
    assert "lr=torch.tensor(" in message


@pytest.mark.parametrize("cycle_momentum", [False, True])
def test_adamw_warns_once_of_a_cycling_momentum(cycle_momentum, device):
    one_cycle = functools.partial(OneCycleLR, max_lr=0.01, total_steps=101, cycle_momentum=cycle_momentum)
    graphs, messages = scheduled_adamw(device, one_cycle, lr=torch.tensor(0.01))
    assert (graphs > 2) == cycle_momentum
    assert ["cycle_momentum=False" in message for message in messages] == [True] * cycle_momentum


class ActorCritic(nn.Module):
    def __init__(self, discrete):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(11, 48), nn.Tanh(), nn.Linear(48, 48), nn.Tanh())
        self.actor, self.critic = nn.Linear(48, 5), nn.Linear(48, 1)
        self.log_std = None if discrete else nn.Parameter(torch.full((5,), -0.5))

    def forward(self, observations):
        features = self.body(observations)
        scores = self.actor(features)
        policy = (
            Categorical(logits=scores) if self.log_std is None else Independent(Normal(scores, self.log_std.exp()), 1)
        )
        return policy, self.critic(features).squeeze(-1)


@pytest.mark.parametrize("discrete", [False, True])
def test_ppo_update(discrete, device):
    agent = ActorCritic(discrete).to(device)
    observations, returns = torch.randn(96, 11, device=device), torch.randn(96, device=device)
    with torch.no_grad():
        policy, values = agent(observations)
        actions = policy.sample()
        rollout = observations, actions, policy.log_prob(actions), returns - values, returns

    def job(agent, wrap):
        old_agent = copy.deepcopy(agent).requires_grad_(False)

        @wrap
        def objective(observations, actions, old_log_probs, advantages, returns):
            policy, values = agent(observations)
            ratio = (policy.log_prob(actions) - old_log_probs).exp()
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            gain = torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
            drift = kl_divergence(old_agent(observations)[0], policy).mean()
            loss = 0.5 * F.mse_loss(values, returns) - gain - 0.01 * policy.entropy().mean() + 0.1 * drift
            return loss, ratio.detach()

        parameters, ratios = [*agent.parameters()], []
        data = [x.to(parameters[0].dtype) if x.is_floating_point() else x for x in rollout]
        optimizer = torch.optim.Adam(parameters, lr=5e-3, eps=1e-5)
        for _ in range(3):
            for chosen in torch.randperm(96).to(device).split(40):  # the last minibatch is smaller
                loss, ratio = objective(*(x[chosen] for x in data))
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(parameters, 0.5)
                optimizer.step()
                ratios.append(ratio)
        assert (flat(ratios) - 1).abs().max() > 0.2, "nothing was clipped"
        return flat(ratios), flat(parameters)

    assert_job_matches_eager(job, agent, fullgraph=False)


class ResidualBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first = nn.Sequential(nn.GroupNorm(4, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))
        self.second = nn.Sequential(nn.SiLU(), nn.Conv2d(outputs, outputs, 3, padding=1))
        self.norm, self.time = nn.GroupNorm(4, outputs), nn.Linear(32, 2 * outputs)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x, time):
        scale, shift = self.time(F.silu(time))[:, :, None, None].chunk(2, dim=1)
        return self.shortcut(x) + self.second(self.norm(self.first(x)) * (1 + scale) + shift)


class SpatialAttention(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.GroupNorm(4, channels)
        self.qkv, self.out = nn.Linear(channels, 3 * channels), nn.Linear(channels, channels)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x).flatten(2).mT).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        return x + self.out(attended).mT.reshape(x.shape)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("frequencies", 10_000 ** -torch.linspace(0, 1, 8))
        self.time = nn.Sequential(nn.Linear(16, 32), nn.SiLU(), nn.Linear(32, 32))
        self.stem, self.encoder = nn.Conv2d(3, 16, 3, padding=1), ResidualBlock(16, 16)
        self.down = nn.Conv2d(16, 16, 3, stride=2, padding=1)
        self.middle, self.attention = ResidualBlock(16, 32), SpatialAttention(32)
        self.up = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(32, 16, 3, padding=1))
        self.decoder = ResidualBlock(32, 16)
        self.head = nn.Sequential(nn.GroupNorm(4, 16), nn.SiLU(), nn.Conv2d(16, 3, 3, padding=1))

    def forward(self, x, steps):
        angles = steps[:, None] * self.frequencies
        time = self.time(torch.cat([angles.sin(), angles.cos()], dim=1))
        skip = self.encoder(self.stem(x), time)
        x = self.up(self.attention(self.middle(self.down(skip), time)))
        return self.head(self.decoder(torch.cat([x, skip], dim=1), time))


def test_diffusion_training(device):
    def job(unet, wrap):
        like, parameters = unet.frequencies, [*unet.parameters()]
        signal = (1 - torch.linspace(1e-4, 0.02, 1000)).cumprod(0).to(like)

        @wrap
        def denoise(images, noise, steps):
            kept = signal[steps].view(-1, 1, 1, 1)
            predicted = unet(kept.sqrt() * images + (1 - kept).sqrt() * noise, steps)
            return F.mse_loss(predicted, noise), predicted.detach()

        optimizer, predictions, gradients = torch.optim.SGD(parameters, lr=0.05, momentum=0.9), [], []
        for _ in range(3):
            images, noise = torch.randn(2, 4, 3, 16, 16).to(like)
            loss, predicted = denoise(images, noise, torch.randint(1000, (4,)).to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            predictions.append(predicted)
            gradients.append(flat(p.grad for p in parameters))
        return flat(predictions), flat(gradients), flat(parameters)

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert assert_job_matches_eager(job, UNet().to(device)).graphs == 2
