"""The jobs of distributed_jobs.py under torchrun: on two gloo ranks, and on one NCCL rank."""

import json
import os
import subprocess
import sys

import distributed_jobs


def test_jobs_match_eager_on_every_rank(device, tmp_path, subtests):
    """One test, so that the ranks start once however pytest spreads tests over its workers."""
    ranks = 2 if device == "cpu" else 1
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", "--local-addr=127.0.0.1"]
    any_free_port = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    with subprocess.Popen(
        [*torchrun, *any_free_port, distributed_jobs.__file__, device, tmp_path],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
    ) as launcher:
        try:
            launcher.wait(timeout=400)
        except subprocess.TimeoutExpired:
            launcher.terminate()  # torchrun then ends its ranks, which it could not if it were killed

    reports = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("*.json"))]
    assert len(reports) == ranks
    for job in distributed_jobs.JOBS:
        with subtests.test(job):
            failures = [failure for report in reports if (failure := report.get(job, "It did not finish."))]
            assert not failures, "\n".join(failures)
    assert launcher.returncode == 0
