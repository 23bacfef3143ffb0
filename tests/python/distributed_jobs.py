"""What each rank of test_distributed.py runs: `torchrun ... distributed_jobs.py DEVICE FOLDER`.

It writes FOLDER/RANK.json, which maps the name of each finished job to its traceback, or to null.
"""

import copy
import datetime
import functools
import json
import os
import sys
import traceback
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, SequenceParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

from comparison import assert_as_accurate, compiled, counting

WIDTH = 32


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 96), nn.Linear(96, WIDTH)

    def forward(self, x):
        return x + self.down(F.gelu(self.up(self.norm(x))))


class Network(nn.Sequential):
    def forward(self, x):
        # Under DDP, Dynamo starts no graph in PyTorch's own `forward`, and would compile each block apart.
        return super().forward(x)


def whole(tensors):
    return torch.cat([(x.full_tensor() if isinstance(x, DTensor) else x).detach().flatten() for x in tensors])


def assert_same_on_all_ranks(x):
    first = x.clone()
    dist.broadcast(first, 0)
    assert torch.equal(x, first)


def assert_trains_as_eager(mesh, distribute, *, same_data=False):
    """`distribute(model, wrap)` returns what to call, compiled with `wrap`. Returns what compiling counted."""
    torch.manual_seed(0)
    original = Network(Block(), Block(), Block()).to(mesh.device_type)

    def train(wrap, dtype):
        model = copy.deepcopy(original).to(dtype)
        forward = distribute(model, wrap)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
        torch.manual_seed(1 if same_data else 1 + dist.get_rank())
        losses, gradients = [], []
        # DDP rebuilds its buckets in the second step.
        for _ in range(3):
            x, target = torch.randn(2, 4, 6, WIDTH).to(mesh.device_type, dtype)
            optimizer.zero_grad()
            losses.append(F.mse_loss(forward(x), target))
            losses[-1].backward()
            gradients.append(whole(p.grad for p in model.parameters()))
            optimizer.step()
        return whole(losses), whole(gradients), whole(model.parameters())

    with counting() as added:
        got = train(functools.partial(compiled, fullgraph=False), torch.float32)
    eager, exact = train(lambda f: f, torch.float32), train(lambda f: f, torch.float64)
    assert_same_on_all_ranks(got[1])
    for each in zip(got, eager, exact, strict=True):
        assert_as_accurate(*each)
    assert added.kernel_launches > 0
    return added


def ddp(mesh):
    assert assert_trains_as_eager(mesh, lambda model, wrap: wrap(DistributedDataParallel(model))).graphs == 2


def ddp_with_small_buckets(mesh):
    def distribute(model, wrap):
        return wrap(DistributedDataParallel(model, bucket_cap_mb=0.02))

    # Dynamo splits the graph at the buckets, but always allows the first one a megabyte.
    first_bucket, dist._DEFAULT_FIRST_BUCKET_BYTES = dist._DEFAULT_FIRST_BUCKET_BYTES, 20_000
    try:
        assert assert_trains_as_eager(mesh, distribute).graphs > 2
    finally:
        dist._DEFAULT_FIRST_BUCKET_BYTES = first_bucket


def fsdp_of_compiled_blocks(mesh):
    def distribute(model, wrap):
        for index, block in enumerate(model):
            model[index] = fully_shard(wrap(block), mesh=mesh)
        return fully_shard(model, mesh=mesh)

    assert_trains_as_eager(mesh, distribute)


def fsdp_compiled_whole(mesh):
    def distribute(model, wrap):
        for block in model:
            fully_shard(block, mesh=mesh)
        return wrap(fully_shard(model, mesh=mesh))

    assert_trains_as_eager(mesh, distribute)


def assert_has_collectives(added, *names):
    # DTensor may leave them out on a single rank.
    if dist.get_world_size() > 1:
        assert {f"_c10d_functional::{name}" for name in names} <= added.externs, added.externs


def tensor_parallel(mesh):
    def distribute(model, wrap):
        return wrap(parallelize_module(model, mesh, {"*.up": ColwiseParallel(), "*.down": RowwiseParallel()}))

    assert_has_collectives(assert_trains_as_eager(mesh, distribute, same_data=True), "all_reduce")


def sequence_parallel(mesh):
    def distribute(model, wrap):
        plan = {
            "*.norm": SequenceParallel(),
            "*.up": ColwiseParallel(input_layouts=Shard(1)),
            "*.down": RowwiseParallel(output_layouts=Shard(1)),
        }
        parallelize_module(model, mesh, plan)

        def forward(x):
            part = DTensor.from_local(x, mesh, [Replicate()]).redistribute(mesh, [Shard(1)]).to_local()
            return DTensor.from_local(model(part), mesh, [Shard(1)]).full_tensor()

        return wrap(forward)

    added = assert_trains_as_eager(mesh, distribute, same_data=True)
    assert_has_collectives(added, "all_gather_into_tensor", "reduce_scatter_tensor")


def assert_communicates_as_eager(function, mesh, **settings):
    optimized = compiled(function, **settings)
    torch.manual_seed(dist.get_rank())
    with counting() as added:
        for rows in (8, 12):
            x = torch.randn(rows, WIDTH, device=mesh.device_type)
            results = optimized(x.clone()), function(x.clone()), function(x.double())
            for each in zip(*results, strict=True):
                assert_as_accurate(*(whole([y + 0]) for y in each))  # using a result waits for it
    return added


def functional_collectives(mesh):
    def exchange(x):
        total = collectives.all_reduce(x.sin(), "sum", mesh)
        gathered = collectives.all_gather_tensor(x * 2, 0, mesh)
        scattered = collectives.reduce_scatter_tensor(gathered.cos() + x.sum(), "sum", 0, mesh)
        swapped = collectives.all_to_all_single(x + 1, None, None, mesh)
        first = collectives.broadcast(x.exp(), 0, mesh)
        largest = collectives.all_reduce(x.t() * 3, "max", mesh)
        return total * x, gathered, scattered.relu(), swapped - first, largest

    added = assert_communicates_as_eager(exchange, mesh)
    assert_has_collectives(added, "all_reduce", "all_gather_into_tensor", "reduce_scatter_tensor", "all_to_all_single")


def collectives_in_place(mesh):
    def exchange(x):
        before = x.tanh()
        dist.all_reduce(x)
        gathered = x.new_empty(mesh.size() * len(x), WIDTH)
        dist.all_gather_into_tensor(gathered, before)
        return x, before + x, gathered * 2

    assert_communicates_as_eager(exchange, mesh)


def collectives_keep_their_order(mesh):
    """The ranks compile different graphs, which need the results in opposite orders, or not at all."""
    is_first = dist.get_rank() == 0

    def exchange(x):
        a = collectives.all_reduce(x.sin(), "sum", mesh)
        b = collectives.all_reduce(x.cos(), "sum", mesh)
        c = collectives.all_reduce(x * 3, "sum", mesh)
        return ((a + 1).cumsum(0) * b, c + 1) if is_first else ((c + 1).cumsum(0) * a,)

    assert_communicates_as_eager(exchange, mesh)


JOBS = {
    job.__name__: job
    for job in (
        ddp,
        ddp_with_small_buckets,
        fsdp_of_compiled_blocks,
        fsdp_compiled_whole,
        tensor_parallel,
        sequence_parallel,
        functional_collectives,
        collectives_in_place,
        collectives_keep_their_order,
    )
}


def main(device, folder):
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device == "cuda" else "gloo", timeout=datetime.timedelta(seconds=120))
    mesh, results = init_device_mesh(device, (dist.get_world_size(),)), {}
    for name, job in JOBS.items():
        torch.compiler.reset()
        try:
            job(mesh)
            results[name] = None
        except Exception:  # noqa: BLE001 - the test of this job reports it
            results[name] = traceback.format_exc()
        Path(folder, f"{dist.get_rank()}.json").write_text(json.dumps(results))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
