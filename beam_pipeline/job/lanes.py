"""Deals shards out to local workers. Beam's local runner never moves work once it is dealt."""

import heapq

_THREAD_COST = 0.04  # what each further thread in a process loses to the interpreter lock


def deal(rows: dict[str, int], cores: int) -> tuple[tuple[tuple[str, ...], ...], int]:
    """The shards of each process, and its threads, for the earliest finish on these cores.

    Three equal shards on two cores are better done by one process with two threads.
    """
    choices = []
    for threads in range(1, cores + 1):
        lanes = _balance(rows, min(len(rows), cores // threads))
        longest = max(sum(rows[name] for name in lane) for lane in lanes)
        choices.append((longest / threads * (1 + _THREAD_COST * (threads - 1)), threads, lanes))
        if len(rows) >= 50 * cores:
            break
    _, threads, lanes = min(choices)
    return lanes, threads


def _balance(rows: dict[str, int], count: int) -> tuple[tuple[str, ...], ...]:
    lanes: list[list[str]] = [[] for _ in range(count)]
    loads = [(0, lane) for lane in range(count)]
    for name in sorted(rows, key=lambda name: -rows[name]):
        load, lane = loads[0]
        lanes[lane].append(name)
        heapq.heapreplace(loads, (load + rows[name], lane))
    return tuple(map(tuple, lanes))
