"""Spreads the seeds of random programs over tests."""

SEEDS_IN_A_TEST = 10


def parametrize_seeds(metafunc, *, quick, thorough):
    firsts = range(0, thorough if metafunc.config.getoption("thorough") else quick, SEEDS_IN_A_TEST)
    metafunc.parametrize("seeds", [range(first, first + SEEDS_IN_A_TEST) for first in firsts], ids=map(str, firsts))


def check_each(seeds, check, device):
    for seed in seeds:
        try:
            check(seed, device)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
