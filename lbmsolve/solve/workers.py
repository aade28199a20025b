"""The threads of a run: one a core, each sharing its time among its turns."""

import threading
from collections.abc import Callable
from functools import partial

from lbmsolve.solve.board import Board
from lbmsolve.solve.portfolio import PROVER, Shares, prover_share_now
from lbmsolve.solve.turns import PROVER_TURN, EngineTurn, ProverTurn, Turn
from lbmsolve.solve.workshop import Workshop

_LOCKSTEP_SLICE = 1 << 16
# A lesser engine waits this long, so that an easy problem never pays for building it.
_LESSER_DELAY = 0.05


class Workers:
    def __init__(self, board: Board, workshop: Workshop, prover: ProverTurn | None) -> None:
        self._board, self._workshop, self._prover = board, workshop, prover
        self._threads: list[threading.Thread] = []

    def start(self, plan: list[Shares], steps: int | None) -> None:
        if steps is None:
            jobs = [partial(self._share_core, core, shares) for core, shares in enumerate(plan)]
        else:
            jobs = self._budgeted_jobs(plan, steps)
        for job in jobs:
            # Not daemons: the interpreter must not shut down under a thread that is compiling.
            self._threads.append(threading.Thread(target=self._guarded, args=(job,), daemon=False))
            self._threads[-1].start()

    @property
    def busy(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def join(self, timeout: Callable[[], float]) -> None:
        for thread in self._threads:
            thread.join(max(0.0, timeout()))

    def _guarded(self, job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException as fault:
            self._board.events.put(fault)
        self._board.events.put(None)

    def _share_core(self, core: int, shares: Shares) -> None:
        board = self._board
        turns: dict[Turn, float] = {}
        for name, share in shares.items():
            if name != PROVER:
                turns[EngineTurn(name, core, self._workshop, board)] = share
            elif self._prover:
                turns[self._prover] = share
        # The prover needs no compiled code, so it gets a head start in which easy problems end.
        if self._prover and self._prover not in turns:
            board.closing.wait(PROVER_TURN)
        # Whoever is due first goes, and falls behind by the time used over its share.
        first = next(iter(turns))
        due = {turn: _LESSER_DELAY / turns[first] * (turn is not first) for turn in turns}
        while turns and not board.closing.is_set():
            now = self._shares_now(turns)
            turn = min((turn for turn in turns if now[turn]), key=due.__getitem__)
            before = turn.spent
            if not turn.take(now[turn]):
                del turns[turn]
            due[turn] += (turn.spent - before) / now[turn]
        for turn in turns:
            turn.finish()

    def _shares_now(self, planned: dict[Turn, float]) -> dict[Turn, float]:
        engines = {turn: share for turn, share in planned.items() if turn is not self._prover}
        shares, left = dict[Turn, float](), 1.0
        if self._prover in planned and self._prover:
            shares[self._prover] = (
                prover_share_now(planned[self._prover], self._board) if engines else 1
            )
            left -= shares[self._prover]
        return shares | {
            turn: left * share / sum(engines.values()) for turn, share in engines.items()
        }

    def _budgeted_jobs(self, plan: list[Shares], steps: int) -> list[partial[None]]:
        """With a budget of steps, each core runs its main engine, and the clock decides nothing."""
        names = [next(name for name in shares if name != PROVER) for shares in plan]
        turns = [
            EngineTurn(name, core, self._workshop, self._board) for core, name in enumerate(names)
        ]
        if self._prover is None:
            return [partial(self._lockstep, turns, steps, None)]
        if len(turns) == 1:
            return [partial(self._lockstep, turns, steps, self._prover)]
        return [
            partial(self._share_core, 0, {PROVER: 1.0}),
            partial(self._lockstep, turns[1:], steps, None),
        ]

    def _lockstep(self, turns: list[EngineTurn], steps: int, prover: ProverTurn | None) -> None:
        from concurrent.futures import ThreadPoolExecutor

        def advance(turn: EngineTurn) -> bool:
            left = steps - turn.steps
            return turn.advance(min(left, _LOCKSTEP_SLICE), left) and turn.steps < steps

        with ThreadPoolExecutor(len(turns)) as pool:
            while turns and not self._board.closing.is_set():
                if prover and prover.spent <= turns[0].spent and not prover.take(0.5):
                    prover = None
                going_on = list(pool.map(advance, turns))
                for turn in turns:
                    turn.finish()
                turns = [turn for turn, goes in zip(turns, going_on, strict=True) if goes]
        self._board.closing.set()
