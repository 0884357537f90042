from classpulse.video.live.retries import Backoff, ConnectionPolicy


def test_delay_doubles_with_jitter_up_to_max_delay():
    backoff = Backoff(ConnectionPolicy())
    delays = [backoff.record_failure(login_refused=False) for _ in range(1000)]
    assert delays[0] <= 0.5
    assert 2.5 <= min(delays[4:]) < 3 < 4.5 < max(delays) <= 5
    backoff.record_success()
    assert backoff.record_failure(login_refused=False) <= 0.5


def test_one_refused_login_after_a_lockout_starts_another():
    backoff = Backoff(ConnectionPolicy())
    assert [backoff.record_failure(login_refused=True) == 1800 for _ in range(3)] == [
        False,
        True,
        True,
    ]
