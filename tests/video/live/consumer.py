"""A consumer of a live source, for the tests of each protocol."""

from dataclasses import replace

from classpulse.video.decoding.decoder import Decoder
from classpulse.video.live.reader import LiveSource
from classpulse.video.live.retries import ConnectionPolicy
from classpulse.video.live.urls import parse_camera_url
from tests.rtsp import wait_until

FAST_RETRIES = ConnectionPolicy(initial_delay=0.05, max_delay=0.2)
SHORT_TIMEOUTS = replace(FAST_RETRIES, open_timeout=1, read_timeout=0.5)
PASSWORD = "SECRET@#/%x"


class StreamConsumer:
    """A started LiveSource whose packets are decoded on demand."""

    def __init__(self, url, policy=FAST_RETRIES, **options):
        url = parse_camera_url(url) if isinstance(url, str) else url
        self.source = LiveSource(url, policy=policy, **options).start()
        self.decoder = Decoder(5)
        self.frames = []

    def poll_frames(self):
        for packet in self.source.drain_packets():
            self.frames += self.decoder.decode(packet)
        return self.frames

    def wait_for_frames(self, count):
        expected_count = len(self.poll_frames()) + count
        wait_until(lambda: len(self.poll_frames()) >= expected_count)
        return self.frames[-count:]

    def wait_for_failure(self, cause):
        wait_until(lambda: cause in (self.source.reason or ""))
