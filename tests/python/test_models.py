"""Small models of real architectures."""

import copy

import pytest
import torch
from transformers import BertConfig, BertForMaskedLM, BertModel, GPT2Config, GPT2LMHeadModel, ResNetConfig, ResNetModel

from comparison import assert_as_accurate, compiled, counting

SMALL_BERT = BertConfig(
    vocab_size=211,
    hidden_size=64,
    num_hidden_layers=3,
    num_attention_heads=2,
    intermediate_size=96,
    hidden_dropout_prob=0,
    attention_probs_dropout_prob=0,
)
SMALL_GPT2 = GPT2Config(
    vocab_size=211, n_embd=64, n_layer=2, n_head=2, attn_pdrop=0, embd_pdrop=0, resid_pdrop=0, use_cache=False
)


def beyond_libraries(externs):
    libraries = {"mm", "addmm", "bmm", "convolution", "embedding_dense_backward"}
    return {name for name in externs - libraries if "attention" not in name}


def test_bert_infers_with_few_kernels(device):
    model, ids = BertModel(SMALL_BERT).to(device).eval(), torch.randint(211, (2, 24), device=device)
    with torch.inference_mode(), counting() as added:
        got = compiled(model)(ids)
    assert beyond_libraries(added.externs) == set()
    assert added.kernels_compiled <= 17
    for each in zip(got.values(), model(ids).values(), model.double()(ids).values(), strict=True):
        assert_as_accurate(*each)


def test_resnet_infers(device):
    config = ResNetConfig(embedding_size=16, hidden_sizes=[32, 64], depths=[1, 2])
    model, images = ResNetModel(config).to(device).eval(), torch.randn(2, 3, 48, 48, device=device)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False), counting() as added:
        got = compiled(model)(images)
        for each in zip(got.values(), model(images).values(), model.double()(images.double()).values(), strict=True):
            assert_as_accurate(*each)
    assert added.externs == (set() if device == "cpu" else {"convolution"})


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(("kind", "config"), [(BertForMaskedLM, SMALL_BERT), (GPT2LMHeadModel, SMALL_GPT2)])
def test_language_model_trains(kind, config, autocast, device):
    model, ids = kind(config).to(device), torch.randint(211, (2, 24), device=device)

    def gradients(module, wrap=lambda module: module):
        with torch.autocast(device, torch.bfloat16, enabled=autocast):
            loss = wrap(module)(ids, labels=ids).loss
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, [*module.parameters()])])

    with counting() as added:
        got = gradients(model, lambda module: compiled(module, fullgraph=False))
    assert beyond_libraries(added.externs) == set()
    assert_as_accurate(got, gradients(model), gradients(copy.deepcopy(model).double()))
