"""A Metropolis chain over the feasible assignments, whose proposals are repaired moves."""

from typing import NamedTuple

import numpy as np

from lbmsolve.engines.repair.chain import Chain, Tables, draw, flip_to, uniform
from lbmsolve.engines.repair.move import Manner, attempt
from lbmsolve.engines.repair.trail import OPEN, Trail
from lbmsolve.logic.indexed import Int
from lbmsolve.support.compile import borrowing_kernel, inlined


class Style(NamedTuple):
    """Temperatures are in units of a violated wish's stake."""

    manner: Manner
    temperature: float = 0.0
    # The chance of flipping any wish, or any variable, in place of asking for a violated wish.
    wish_flips: float = 0.0
    variable_flips: float = 0.0
    # The violated wish asked for is the heaviest of this many more than one.
    rivals: int = 0
    # A move may lose this much more, if as many follow-up moves as this then win it back.
    overdraft: float = 0.0
    follow_ups: int = 0
    follow_up_manner: Manner = Manner()
    # Keep to one neighbourhood at a time.
    is_confined: bool = False


@inlined
def _proposal(chain: Chain, tables: Tables, style: Style) -> int:
    chance = uniform(chain)
    if chance < style.wish_flips:
        code = Int(tables.wishes[draw(chain, len(tables.wishes))])
    elif chance < style.wish_flips + style.variable_flips:
        code = Int(draw(chain, len(chain.held)))
    else:
        code = Int(chain.violated[draw(chain, chain.totals[0]["violated"])])
        for _ in range(style.rivals):
            rival = Int(chain.violated[draw(chain, chain.totals[0]["violated"])])
            code = rival if tables.stakes[rival] > tables.stakes[code] else code
    return code ^ Int(chain.held[code])


@inlined
def _follow_up(trail: Trail, chain: Chain, tables: Tables, style: Style) -> None:
    """Ask for the wishes that the logged flips broke, or may have stopped blocking."""
    totals, waiting = chain.totals[0], chain.follow_ups
    read = queued = 0
    for done in range(style.follow_ups):
        while read < totals["logged"] and queued < style.follow_ups:
            code = Int(chain.log[read])
            read += 1
            for wish in (code ^ 1, Int(chain.blocked[code >> 1])):
                is_new = wish >= 0 and tables.stakes[wish] > 0 and not chain.held[wish]
                for index in range(done, queued):
                    is_new &= waiting[index] != wish
                if is_new and queued < style.follow_ups:
                    waiting[queued] = wish
                    queued += 1
        # The log must keep room for every flip, since it may have to undo them.
        if done == queued or totals["logged"] + len(chain.flips) > len(chain.log):
            return
        pick = done + draw(chain, queued - done)
        chain.assumed[1], waiting[pick] = waiting[pick], waiting[done]
        if not chain.held[chain.assumed[1]]:
            attempt(trail, chain, tables, style.follow_up_manner, Int(2), -0.5)


@borrowing_kernel
def run_chain(trail: Trail, chain: Chain, tables: Tables, style: Style, work: int) -> None:
    counts, totals = trail.counts[0], chain.totals[0]
    end = counts["work"] + work
    while counts["work"] < end:
        counts["work"] += 10
        if totals["violated"] == 0:
            continue
        chain.assumed[0] = _proposal(chain, tables, style)
        if trail.truth[chain.assumed[0]] != OPEN:
            continue
        scale = tables.stakes[chain.violated[draw(chain, totals["violated"])]]
        allowance = -style.temperature * scale * np.log(uniform(chain))
        overdraft = -style.overdraft * scale * np.log(uniform(chain))
        totals["drift"], totals["logged"] = 0, 0
        found = attempt(trail, chain, tables, style.manner, Int(1), allowance + overdraft)
        if found and totals["drift"] >= 0:
            _follow_up(trail, chain, tables, style)
            if totals["drift"] > allowance:
                for index in range(totals["logged"] - 1, -1, -1):
                    flip_to(chain, tables, Int(chain.log[index]) ^ 1)
