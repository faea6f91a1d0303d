"""Work queues, byte budgets and turns at parsing."""

import asyncio
import gc
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.http import budgets, parsing, queues
from hazegrid.http.budgets import IN_MEMORY_BYTES, MAX_FILES, ByteBudget
from hazegrid.http.queues import WorkQueue
from hazegrid.http.refusals import RetryLater
from hazegrid.http.usage import Usage
from hazegrid.runtime.memory import garbage_collection_paused

MB = IN_MEMORY_BYTES


def serve(queue, requests, cancelled=()):
    """Each is an address and a cost. Returns what ran as each was admitted, and who was refused."""
    running, seen, refused = {}, [], []

    async def work(number, address, cost):
        usage = Usage(address, ByteBudget(0))
        try:
            await usage.acquire_slot(queue, cost)
            running[number] = cost
            seen.append(dict(running))
            await asyncio.sleep(0)
        except RetryLater:
            refused.append(number)
        finally:
            running.pop(number, None)
            usage.release()

    async def all_at_once():
        tasks = [asyncio.create_task(work(n, *each)) for n, each in enumerate(requests)]
        for number in cancelled:
            await asyncio.sleep(0)
            tasks[number % len(tasks)].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    asyncio.run(all_at_once())
    return seen, refused


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 12)), min_size=1, max_size=12),
    st.lists(st.integers(0, 11), max_size=6),
)
def test_work_stays_within_the_capacity_and_none_is_lost_to_a_cancellation(requests, cancelled):
    seen, refused = serve(queue := WorkQueue("work", 10, 99), requests, cancelled)
    assert all(sum(each.values()) <= 10 or len(each) == 1 for each in seen)
    assert not refused
    assert len(seen) >= len(requests) - len(cancelled)
    assert serve(queue, [("a", 10)]) == ([{0: 10}], [])


def test_an_address_that_asks_for_much_delays_and_loses_only_its_own():
    seen, refused = serve(WorkQueue("work", 1, 4), [("greedy", 1)] * 6 + [("other", 1)])
    assert [number for each in seen for number in each] == [0, 1, 6, 2, 3]
    assert sorted(refused) == [4, 5]


def test_a_long_wait_ends_in_a_refusal(monkeypatch):
    monkeypatch.setattr(queues, "WAIT_SECONDS", 0.01)

    async def wait():
        await (queue := WorkQueue("exports", 1, 4)).enter("a", 1)
        await queue.enter("b", 1)

    with pytest.raises(RetryLater, match="503: too many exports are waiting"):
        asyncio.run(wait())


def cut_off(budget, holds, stalled=(), finished=()):
    """Each is an address and a size. Returns the numbers of those that lost their place."""

    async def hold():
        usages = [Usage(address, budget) for address, _ in holds]
        for number, (usage, (_, size)) in enumerate(zip(usages, holds, strict=True)):
            await usage.hold(budget, size)
            usage.active_at = time.monotonic() + (-60 if number in stalled else 60)
            usage.waits_on_client = number not in finished
        return [number for number, usage in enumerate(usages) if usage.is_cut_off]

    return asyncio.run(hold())


def test_a_full_budget_costs_the_stalled_first_and_then_the_greediest(monkeypatch):
    monkeypatch.setattr(budgets, "MAX_WAIT_SECONDS", 0)
    holds = [("a", 2 * MB), ("b", 3 * MB), ("b", 3 * MB), ("c", 2 * MB), ("d", 2 * MB)]
    assert cut_off(ByteBudget(12 * MB), holds, stalled=[3]) == []
    assert cut_off(ByteBudget(10 * MB), holds, stalled=[3]) == [3]
    assert cut_off(ByteBudget(10 * MB), holds) == [1]
    assert cut_off(ByteBudget(10 * MB), holds, finished=range(4)) == [4]
    assert cut_off(ByteBudget(10 * MB), [*holds[:4], ("d", MB)]) == []  # a small one still fits


def test_only_so_many_may_be_large_enough_to_need_a_file():
    holds = [("small", 1), *[("a", MB + 1)] * (MAX_FILES + 1)]
    assert cut_off(ByteBudget(10**12), holds, stalled=[0, 5]) == [5]


@pytest.mark.parametrize(
    ("parsed", "idle", "pause"), [(0.002, 0, 0.002), (3, 0, 0.05), (3, 0.02, 0.03), (3, 1, 0)]
)
def test_a_pause_follows_each_parse_even_if_it_failed(monkeypatch, parsed, idle, pause):
    elapsed = []
    clock = SimpleNamespace(monotonic=lambda: sum(elapsed), sleep=elapsed.append)
    monkeypatch.setattr(parsing, "time", clock)
    turns = parsing.ParsingTurns()
    with suppress(ValueError), turns.turn():
        clock.sleep(parsed)
        raise ValueError
    clock.sleep(idle)
    with turns.turn():
        assert elapsed == pytest.approx([0, parsed, idle, pause])


def test_garbage_collection_resumes_after_a_failure():
    with suppress(ValueError), garbage_collection_paused():
        assert not gc.isenabled()
        raise ValueError
    assert gc.isenabled()
