"""The soak's audit must blame the rollback that has no Event, and no other."""

import time
import unittest
from datetime import UTC, datetime

from rollbacks import Rollback, tell


def event(at, reason="ProgressLost", message="it goes on at iteration 2, so 1 is trained again", trial="a"):
    when = datetime.fromtimestamp(time.time() - time.monotonic() + at, UTC)
    return {"eventTime": when.isoformat(), "reason": reason, "message": message, "involvedObject": {"name": trial}}


def rollback(since, lost_an_agent=False):
    return Rollback("a", reached=3, restored=2, since=since, lost_an_agent=lost_an_agent)


class Pairing(unittest.TestCase):
    def test_a_rollback_that_lost_its_agent_leaves_the_next_one_its_event(self):
        first, second = rollback(100, lost_an_agent=True), rollback(200)
        self.assertEqual(tell([first, second], [event(150, "Disrupted"), event(250)]), ([first], []))

    def test_an_event_serves_for_one_rollback(self):
        first, second = rollback(100), rollback(200)
        self.assertEqual(tell([first, second], [event(150), event(250)]), ([], []))
        self.assertEqual(tell([first, second], [event(250)]), ([first], [first]))
        self.assertEqual(tell([first, second], [event(150)]), ([second], [second]))

    def test_an_event_that_is_early_or_of_something_else_tells_nothing(self):
        lost = rollback(100)
        others = {
            "early": event(50),
            "another trial": event(150, trial="b"),
            "another iteration": event(150, message="it goes on at iteration 21, so 1 is trained again"),
            "no count, though the agent lived": event(150, "Disrupted"),
        }
        for name, other in others.items():
            with self.subTest(name):
                self.assertEqual(tell([lost], [other]), ([lost], [lost]))
