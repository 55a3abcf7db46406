import ctypes
import os
import signal
import time
from contextlib import closing

import pytest

from beam_pipeline.core.errors import Rejected
from beam_pipeline.encode import subprocess_pool
from beam_pipeline.encode.subprocess_pool import Budget, SubprocessPool, TransientDecodeError

BUDGET = Budget(seconds=0.2, memory=100 << 20)


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(subprocess_pool, "_PAUSES", (0,) * 4)
    with closing(SubprocessPool()) as pool:
        yield pool


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ((ctypes.string_at, 0), "it crashes the decoder"),
        ((os.abort,), "it crashes the decoder"),
        ((sum, range(10**15)), "takes over 0.2 s of CPU time"),
        ((bytearray, 4 << 30), "runs out of memory"),
        ((int, "x"), "cannot be converted: invalid literal"),
    ],
)
def test_a_call_that_fails_by_itself_is_rejected_and_the_next_works(pool, call, reason):
    with pytest.raises(Rejected, match=reason):
        pool.call(BUDGET, *call)
    assert pool.call(BUDGET, len, bytes(1 << 20)) == 1 << 20


def test_no_call_gets_over_half_of_the_machine(pool):
    with pytest.raises(Rejected, match="half of the machine's memory"):
        pool.call(Budget(9, 1 << 50), bytes, subprocess_pool.usable_memory() * 3 // 4 + (8 << 30))


def test_time_without_the_processor_does_not_count(pool):
    assert pool.call(Budget(0.05, BUDGET.memory), time.sleep, 1) is None


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
def test_one_death_proves_nothing(pool, number):
    os.kill(first := pool.call(BUDGET, os.getpid), number)
    assert pool.call(BUDGET, os.getpid) != first


def test_a_kill_never_rejects(pool):
    with pytest.raises(TransientDecodeError, match=r"died \(Killed\), perhaps for lack of memory"):
        pool.call(BUDGET, signal.raise_signal, signal.SIGKILL)


def test_a_missing_library_never_rejects(pool):
    with pytest.raises(TransientDecodeError, match="No module named 'absent'"):
        pool.call(BUDGET, __import__, "absent")
