"""Compares tiny models of many architectures with eager, in inference and in training.

Needs transformers, timm and torchvision, but no network. For each architecture it prints the error against float64 of
the outputs, gradients and buffers, as a share of what is allowed: twice eager's error, and a few roundings.
"""

import argparse
import copy
import fnmatch
import functools
import importlib
import math
import multiprocessing
import statistics
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

import ferrite

VOCABULARY = 97
# Rounding may put a value on the other side of a ReLU's kink, so the median of a few batches is judged.
BATCHES = 5
# Relative to float64: no batch may be further off than the first, and no error of eager's excuses more than the second.
GROSS_ERROR, EXCUSED_ERROR = 0.1, 0.001

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class Architecture:
    build: Callable[[], nn.Module]
    inputs: Callable[[], Inputs]


def text() -> Inputs:
    mask = torch.ones(2, 12, dtype=torch.long)
    mask[1, -3:] = 0
    return {"input_ids": torch.randint(3, VOCABULARY, mask.shape), "attention_mask": mask}


def target_text() -> Inputs:
    return {"decoder_input_ids": torch.randint(3, VOCABULARY, (2, 7))}


def translation() -> Inputs:
    return text() | target_text()


def noise(name: str, *shape: int) -> Callable[[], Inputs]:
    return lambda: {name: torch.randn(shape)}


pixels = noise("pixel_values", 2, 3, 32, 32)

LAYERS = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
ENCODER = LAYERS | TOKENS
DECODER = ENCODER | {"num_key_value_heads": 2, "head_dim": 8}
PATCHES = LAYERS | {"image_size": 32, "patch_size": 8}
ENCODER_DECODER = {"d_model": 32} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 1, "attention_heads": 4, "ffn_dim": 48}.items()
}


def from_transformers(kind: str, inputs: Callable[[], Inputs], *common: Mapping[str, Any], **own: Any) -> Architecture:
    def build() -> Any:
        library = importlib.import_module("transformers")
        library.logging.set_verbosity_error()
        model = getattr(library, kind)
        config = model.config_class(**copy.deepcopy({k: v for each in (*common, own) for k, v in each.items()}))
        for name, value in [*vars(config).items()]:
            if "drop" in name and isinstance(value, float):
                setattr(config, name, 0.0)
        config.use_cache = False
        if any("experts" in name for name in vars(config) if not name.startswith("_")):
            config._experts_implementation = "batched_mm"  # PyTorch traces grouped products in bfloat16 only
        return model(config)

    return Architecture(build, inputs)


def from_timm(name: str, side: int = 32, **settings: Any) -> Architecture:
    """`name` is a registered model, or a class where the registered ones have fixed sizes."""

    def build() -> Any:
        timm = importlib.import_module("timm")
        make = functools.partial(timm.create_model, name) if timm.is_model(name) else getattr(timm.models, name)
        return make(num_classes=10, **settings)

    return Architecture(build, noise("x", 4, 3, side, side))


def from_torchvision(build: Callable[[Any], nn.Module], side: int = 32, argument: str = "x") -> Architecture:
    images = noise(argument, 4, 3, side, side)
    return Architecture(lambda: build(importlib.import_module("torchvision.models")), images)


def lraspp(models: Any) -> Any:
    block = models.mobilenetv3.InvertedResidualConfig
    blocks = [block(8, 3, 16, 8, False, "RE", 2, 1, 1.0), block(8, 5, 24, 16, True, "HS", 2, 1, 1.0)]
    features = models.MobileNetV3(blocks, 16).features[:3]
    backbone = models._utils.IntermediateLayerGetter(features, {"1": "low", "2": "high"})
    return models.segmentation.LRASPP(backbone, 8, 16, num_classes=5, inter_channels=16)


def deeplab(models: Any) -> Any:
    backbone = models._utils.IntermediateLayerGetter(models.resnet18(), {"maxpool": "out"})
    return models.segmentation.DeepLabV3(backbone, models.segmentation.deeplabv3.DeepLabHead(64, 5, (2, 3)))


def r2plus1d() -> Any:
    video = importlib.import_module("torchvision.models.video.resnet")
    model = video.VideoResNet(video.BasicBlock, [video.Conv2Plus1D] * 4, [1] * 4, video.R2Plus1dStem)
    model.layer3 = model.layer4 = model.fc = nn.Identity()
    return model


ARCHITECTURES = {
    # Text encoders
    "transformers/bert": from_transformers("BertForMaskedLM", text, ENCODER),
    "transformers/deberta_v2": from_transformers(
        "DebertaV2Model", text, ENCODER, relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"]
    ),
    "transformers/modernbert": from_transformers("ModernBertForMaskedLM", text, ENCODER, local_attention=4),
    "transformers/convbert": from_transformers("ConvBertModel", text, ENCODER, embedding_size=32),
    "transformers/fnet": from_transformers("FNetModel", lambda: {"input_ids": text()["input_ids"]}, ENCODER),
    # Decoders
    "transformers/gpt2": from_transformers("GPT2LMHeadModel", text, TOKENS, n_embd=32, n_layer=2, n_head=4),
    "transformers/llama": from_transformers("LlamaForCausalLM", text, DECODER),
    "transformers/gemma2": from_transformers("Gemma2ForCausalLM", text, DECODER, sliding_window=4),
    "transformers/gpt_neox": from_transformers("GPTNeoXForCausalLM", text, ENCODER),
    "transformers/bloom": from_transformers("BloomForCausalLM", text, TOKENS, hidden_size=32, n_layer=2, n_head=4),
    "transformers/opt": from_transformers("OPTForCausalLM", text, ENCODER, ffn_dim=48, word_embed_proj_dim=16),
    # Mixtures of experts
    "transformers/mixtral": from_transformers("MixtralForCausalLM", text, DECODER, num_local_experts=4),
    "transformers/deepseek_v3": from_transformers(
        "DeepseekV3ForCausalLM",
        text,
        ENCODER,
        {"num_key_value_heads": 4, "kv_lora_rank": 16, "q_lora_rank": 16},
        {"qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 8},
        {"first_k_dense_replace": 1, "moe_intermediate_size": 16, "n_routed_experts": 8},
        {"num_experts_per_tok": 2, "n_group": 2, "topk_group": 1},
    ),
    "transformers/gpt_oss": from_transformers(
        "GptOssForCausalLM", text, DECODER, num_local_experts=4, num_experts_per_tok=2, sliding_window=4
    ),
    # State-space models
    "transformers/mamba": from_transformers(
        "MambaForCausalLM", text, TOKENS, hidden_size=16, state_size=4, num_hidden_layers=1
    ),
    "transformers/mamba2": from_transformers(
        "Mamba2ForCausalLM",
        text,
        TOKENS,
        {"hidden_size": 16, "state_size": 4, "num_hidden_layers": 1},
        {"num_heads": 4, "head_dim": 8, "n_groups": 2, "chunk_size": 8},
    ),
    # Encoder-decoders
    "transformers/t5": from_transformers(
        "T5ForConditionalGeneration", translation, TOKENS, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4
    ),
    "transformers/bart": from_transformers("BartForConditionalGeneration", translation, TOKENS, ENCODER_DECODER),
    # Audio
    "transformers/whisper": from_transformers(
        "WhisperForConditionalGeneration",
        lambda: noise("input_features", 2, 16, 40)() | target_text(),
        TOKENS,
        ENCODER_DECODER,
        {"num_mel_bins": 16, "max_source_positions": 20, "decoder_start_token_id": 1},
    ),
    "transformers/wav2vec2": from_transformers(
        "Wav2Vec2ForCTC",
        noise("input_values", 2, 400),
        ENCODER,
        {"conv_dim": (16, 16), "conv_stride": (5, 4), "conv_kernel": (10, 4), "mask_time_prob": 0.0},
        {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2},
    ),
    # Vision transformers and their kin
    "transformers/vit": from_transformers("ViTForImageClassification", pixels, PATCHES),
    "transformers/clip": from_transformers(
        "CLIPModel", lambda: text() | pixels(), text_config=ENCODER, vision_config=PATCHES, projection_dim=16
    ),
    "timm/eva": from_timm("eva02_tiny_patch14_224", img_size=32, patch_size=8, embed_dim=32, depth=2, num_heads=2),
    "timm/xcit": from_timm("xcit_nano_12_p8_224", embed_dim=32, depth=1, cls_attn_layers=1),
    "timm/mlp_mixer": from_timm("MlpMixer", img_size=32, patch_size=8, embed_dim=32, num_blocks=2),
    "timm/poolformer": from_timm("MetaFormer", depths=(1, 1), dims=(16, 32)),
    "torchvision/swin": from_torchvision(
        lambda models: models.SwinTransformer([4, 4], 16, [2, 1], [2, 4], [4, 4], stochastic_depth_prob=0.0)
    ),
    # Convolutional networks
    "timm/convnext_v2": from_timm("convnextv2_atto", depths=(1, 1, 1, 1), dims=(8, 16, 24, 32), side=64),
    "timm/efficientnet": from_timm("test_efficientnet", side=64),
    "timm/nfnet": from_timm("test_nfnet", side=64),
    "torchvision/resnet": from_torchvision(
        lambda models: models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=10), side=64
    ),
    "torchvision/densenet": from_torchvision(lambda models: models.DenseNet(8, (2, 2), 16, num_classes=10)),
    "torchvision/shufflenet": from_torchvision(
        lambda models: models.ShuffleNetV2([2, 1, 1], [8, 16, 24, 32, 48], num_classes=10), side=64
    ),
    "torchvision/squeezenet": from_torchvision(lambda models: models.squeezenet1_1(num_classes=10)),
    "torchvision/r2plus1d": Architecture(r2plus1d, noise("x", 2, 3, 4, 16, 16)),
    # Segmentation
    "transformers/segformer": from_transformers(
        "SegformerForSemanticSegmentation",
        pixels,
        {"num_encoder_blocks": 2, "depths": [1, 1], "hidden_sizes": [16, 32], "num_attention_heads": [1, 2]},
        {"sr_ratios": [2, 1], "patch_sizes": [7, 3], "strides": [4, 2], "mlp_ratios": [2, 2]},
        decoder_hidden_size=16,
    ),
    "torchvision/lraspp": from_torchvision(lraspp, argument="input"),
    "torchvision/deeplab_v3": from_torchvision(deeplab),
}


class InFloat64(TorchFunctionMode):
    """Keeps a model from casting to float32, as many do for norms and softmax."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = pytree.tree_map(lambda x: torch.float64 if x is torch.float32 else x, (args, kwargs or {}))
        return (Tensor.double if func is Tensor.float else func)(*args, **kwargs)


def prepare(architecture: Architecture) -> nn.Module:
    """Builds a model without dropout, and without the zeros and ones that would hide an error."""
    model = architecture.build().train()
    norms = [module for module in model.modules() if isinstance(module, nn.modules.batchnorm._BatchNorm)]
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.02)
        # Statistics that do not fit the weights make the signal vanish in inference.
        momenta = [norm.momentum for norm in norms]
        for norm in norms:
            norm.momentum = 1.0
        model(**architecture.inputs())
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum
    return model


def observe(model: nn.Module, forward: Callable[..., Any], inputs: Inputs) -> dict[str, list[Tensor]]:
    """Gives tensors by the heading under which they are printed. Each is judged by itself."""

    def joined(tensors: Iterable[Tensor]) -> list[Tensor]:
        parts = [x.detach().flatten() for x in tensors]
        return [torch.cat(parts)] if parts else []

    with torch.set_grad_enabled(model.training):
        outputs = [y for y in pytree.tree_leaves(forward(**inputs)) if isinstance(y, Tensor)]
    if not model.training:
        return {"inference": outputs}
    tracked, source = [y for y in outputs if y.requires_grad], torch.Generator().manual_seed(1)
    seeds = [torch.randn(y.shape, generator=source).to(y) for y in tracked]
    parameters = [p for p in model.parameters() if p.requires_grad]
    buffers = [*model.buffers()]
    return {
        "training": [y.detach() for y in outputs],
        "gradients": joined(torch.autograd.grad(tracked, parameters, seeds, materialize_grads=True)),
        "buffers": joined(b for b in buffers if b.is_floating_point())
        + joined(b for b in buffers if not b.is_floating_point()),
    }


def share_of_allowed_error(got: Tensor, eager: Tensor, exact: Tensor) -> float:
    if (got.dtype, got.shape) != (eager.dtype, eager.shape):
        return math.inf
    if not got.is_floating_point():
        return 0.0 if torch.equal(got, eager) else math.inf
    error, eager_error = (float((x.double() - exact).norm()) for x in (got, eager))
    size = float(exact.norm())
    if not error <= GROSS_ERROR * size:  # NaN too
        return math.inf
    return error and error / (min(EXCUSED_ERROR * size, 2 * eager_error) + 4 * torch.finfo(got.dtype).eps * size)


def compare(model: nn.Module, batches: Sequence[Inputs]) -> dict[str, float]:
    ours, eager, exact = copy.deepcopy(model), copy.deepcopy(model), copy.deepcopy(model).double()
    forward, shares = torch.compile(ours, backend="ferrite"), defaultdict(list)
    for inputs in batches:
        got, expected = observe(ours, forward, inputs), observe(eager, eager, inputs)

        def in_float64(**inputs: Tensor) -> Any:
            with InFloat64():
                return exact(**{name: x.double() if x.is_floating_point() else x for name, x in inputs.items()})

        for heading, references in observe(exact, in_float64, inputs).items():
            triples = zip(got[heading], expected[heading], references, strict=True)
            shares[heading].append(max((share_of_allowed_error(*each) for each in triples), default=0.0))
    return {heading: math.inf if math.inf in each else statistics.median(each) for heading, each in shares.items()}


def check(name: str, device: str) -> tuple[bool, str]:
    """Returns whether the architecture matches eager, and its line."""
    warnings.simplefilter("ignore")
    torch.backends.cudnn.allow_tf32 = False
    torch.compiler.reset()
    torch.manual_seed(0)
    architecture, start = ARCHITECTURES[name], time.perf_counter()
    shares, graphs = {}, []
    try:
        model = prepare(architecture).to(device)
        batches = [{key: x.to(device) for key, x in architecture.inputs().items()} for _ in range(BATCHES)]
        for training in (False, True):
            before = ferrite.stats()["graphs"]
            shares.update(compare(model.train(training), batches))
            graphs.append(ferrite.stats()["graphs"] - before)
    except Exception as error:  # noqa: BLE001 - the other architectures are still worth running
        return False, f"{name:26} ERROR      {type(error).__name__}: {' '.join(str(error).split())[:300]}"
    inference, training_and_backward = graphs
    is_compiled = inference >= 1 and training_and_backward >= 2
    verdict = "UNCOMPILED" if not is_compiled else "ok" if max(shares.values()) <= 1 else "MISMATCH"
    errors = "  ".join(f"{heading} {share:4.2f}" for heading, share in shares.items())
    seconds = time.perf_counter() - start
    return verdict == "ok", f"{name:26} {verdict:10} {errors}  graphs {sum(graphs):2} {seconds:4.0f} s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="parts of names, such as 'timm/' or 'gpt*2'")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="processes that work at once")
    arguments = parser.parse_args()
    chosen = {pattern: fnmatch.filter(ARCHITECTURES, f"*{pattern}*") for pattern in arguments.patterns}
    for pattern, matches in chosen.items():
        if not matches:
            parser.error(f"{pattern!r} matches none of: {', '.join(ARCHITECTURES)}")
    if arguments.jobs < 1:
        parser.error("--jobs is at least 1")
    names = [*dict.fromkeys(name for matches in chosen.values() for name in matches)]

    passed = 0
    # CUDA does not survive a fork.
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for is_ok, line in pool.map(functools.partial(check, device=arguments.device), names):
            passed += is_ok
            print(line, flush=True)
    print(f"{passed} of {len(names)} architectures match eager.")
    return 0 if passed == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
