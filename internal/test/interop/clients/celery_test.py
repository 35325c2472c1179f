"""Sends tasks to a worker that has one process and a prefetch of one."""

import time
import unittest

from tasks import add, app, fail_at_first, now

PATIENCE_SECONDS = 60


class CeleryTest(unittest.TestCase):
    def test_results_come_back(self) -> None:
        results = [add.delay(i, i) for i in range(20)]
        self.assertEqual([result.get(PATIENCE_SECONDS) for result in results], list(range(0, 40, 2)))

    def test_a_chain_passes_its_results_on(self) -> None:
        self.assertEqual((add.s(1, 2) | add.s(3) | add.s(4)).delay().get(PATIENCE_SECONDS), 10)

    def test_a_task_is_retried_until_it_works(self) -> None:
        self.assertEqual(fail_at_first.delay(3).get(PATIENCE_SECONDS), 3)

    def test_retries_run_out(self) -> None:
        with self.assertRaisesRegex(ConnectionError, "still failing"):
            fail_at_first.delay(4).get(PATIENCE_SECONDS)

    def test_a_countdown_is_kept(self) -> None:
        sent = time.time()
        self.assertGreaterEqual(now.apply_async(countdown=1).get(PATIENCE_SECONDS), sent + 1)

    def test_countdown_tasks_do_not_fill_the_prefetch_window(self) -> None:
        for _ in range(5):
            now.apply_async(countdown=3600)
        self.assertEqual(add.delay(1, 1).get(PATIENCE_SECONDS), 2)

    def test_remote_control_reaches_the_worker(self) -> None:
        (reply,) = app.control.ping(timeout=PATIENCE_SECONDS, limit=1)
        self.assertEqual(list(reply.values()), [{"ok": "pong"}])
