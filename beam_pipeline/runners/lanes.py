"""Deals shards out to local workers. Beam's local runner never moves work once it is dealt."""

import heapq

from beam_pipeline.runners.base import Lanes

_THREAD_COST = 0.04  # what each further thread in a process loses to the interpreter lock


def deal(costs: dict[str, int], cores: int) -> Lanes:
    """Returns the shards of each process, for the earliest finish on these cores.

    Three equal shards on two cores are better done by one process with two threads.
    """
    choices = []
    for threads in range(1, cores + 1):
        lanes = _balance(costs, min(len(costs), cores // threads))
        longest = max(sum(costs[name] for name in lane) for lane in lanes)
        choices.append((longest / threads * (1 + _THREAD_COST * (threads - 1)), threads, lanes))
        if len(costs) >= 50 * cores:
            break
    return min(choices)[-1]


def _balance(costs: dict[str, int], count: int) -> Lanes:
    """Gives each shard, the costliest first, to the one of `count` lanes that has least to do."""
    lanes: list[list[str]] = [[] for _ in range(count)]
    loads = [(0, lane) for lane in range(count)]
    for name in sorted(costs, key=lambda name: -costs[name]):
        load, lane = loads[0]
        lanes[lane].append(name)
        heapq.heapreplace(loads, (load + costs[name], lane))
    return tuple(map(tuple, lanes))
