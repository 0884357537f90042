"""A real RTSP server (mediamtx) on loopback, and a publisher that plays files to it.

with RtspServer(tmp_path) as server, server.publish_clip(clip, "room"):
    url = server.get_url("room")
"""

import json
import random
import shutil
import signal
import socket
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from itertools import cycle

import av

from classpulse.cluster.local.ports import find_free_port


def wait_until(condition, timeout=60):
    """Poll `condition` and return its first truthy value. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout} s"
        time.sleep(0.02)
    return value


def write_certificate(directory, name="DNS:camera"):
    """Write a new self-signed server.crt and server.key for the subject alternative `name`."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=c"
    outputs = ["-addext", f"subjectAltName={name}", "-keyout", "server.key", "-out", "server.crt"]
    subprocess.run([*command.split(), *outputs], cwd=directory, check=True, capture_output=True)


def _find_udp_port_pair():
    """Return an even port such that it and the next one are free, for RTP and RTCP."""
    while True:
        port = random.SystemRandom().randrange(10000, 30000, 2)
        try:
            with ExitStack() as stack:
                for candidate_port in (port, port + 1):
                    probe = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                    probe.bind(("127.0.0.1", candidate_port))
            return port
        except OSError:
            continue


class RtspServer:
    """A mediamtx process. Publishing needs no credentials.

    `login` is a (username, password) pair that readers must send; mediamtx rejects passwords that
    contain a colon. With `tls`, readers can also use rtsps on `tls_port`.
    """

    def __init__(self, directory, *, login=None, transport="tcp", tls=False):
        self.port, self.tls_port = find_free_port(), find_free_port()
        self.transport = transport
        self.log_path = directory / f"mediamtx-{self.port}.log"
        self._config_path = directory / f"mediamtx-{self.port}.yml"
        self._process = None
        reader = {"user": "any"}
        if login:  # hashed, because mediamtx restricts the character set of plain passwords
            digest = b64encode(sha256(login[1].encode()).digest()).decode()
            reader = {"user": login[0], "pass": f"sha256:{digest}"}
        udp_port = _find_udp_port_pair()
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "playback"), False),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": [transport],
            "rtpAddress": f"127.0.0.1:{udp_port}",
            "rtcpAddress": f"127.0.0.1:{udp_port + 1}",
            "readTimeout": "60s",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {**reader, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        if tls:
            write_certificate(directory)
            settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self.tls_port}"}
        self._config_path.write_text(json.dumps(settings))

    def get_url(self, path, login=""):
        """Return the URL of `path`. `login`, such as "user:password", is inserted unencoded."""
        return f"rtsp://{login + '@' if login else ''}127.0.0.1:{self.port}/{path}"

    def publish_clip(self, clip, path, **options):
        """Return a started Publisher, which is also a context manager."""
        return Publisher(clip, self.get_url(path), transport=self.transport, **options).start()

    def start(self):
        """Start the server. After `stop`, it restarts on the same port."""
        executable = shutil.which("mediamtx")
        assert executable, "mediamtx is not on PATH: `make test` installs it"
        with self.log_path.open("ab") as log:
            self._process = subprocess.Popen(
                [executable, self._config_path], stdout=log, stderr=log, cwd=self.log_path.parent
            )
        wait_until(self._is_listening)
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def suspend(self):
        """Suspend the process: connections stay open and are accepted, but no data is sent."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _is_listening(self):
        assert self._process.poll() is None, self.log_path.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Publisher:
    """Loops a clip, or a list of clips of one codec, in real time. Reconnects after errors."""

    def __init__(self, clip, url, *, transport="tcp"):
        self._clips = clip if isinstance(clip, list) else [clip]
        self._url, self._transport = url, transport
        self._error = None
        self._last_audio_dts = {}
        self._first_packet_sent = threading.Event()
        self._stopped = threading.Event()
        self._suspended = threading.Event()
        self._thread = threading.Thread(target=self._publish_until_stopped, daemon=True)

    def start(self):
        """Start publishing, and return once the stream is readable."""
        self._thread.start()
        if not self._first_packet_sent.wait(60):
            self.stop()
            raise AssertionError(f"cannot publish: {self._error!r}")
        return self

    def stop(self):
        self._stopped.set()
        self._thread.join(30)

    @contextmanager
    def suspend(self):
        """Drop all packets while keeping the connection open."""
        self._suspended.set()
        try:
            yield
        finally:
            self._suspended.clear()

    def _publish_until_stopped(self):
        while not self._stopped.is_set():
            try:
                options = {"rtsp_transport": self._transport, "timeout": "10000000"}
                with av.open(self._url, "w", format="rtsp", container_options=options) as output:
                    self._send_clips(output)
            except av.FFmpegError as error:
                self._error = error
                self._stopped.wait(0.2)

    def _send_clips(self, output):
        with av.open(str(self._clips[0])) as first_clip:
            streams = [output.add_stream_from_template(stream) for stream in first_clip.streams]
        output.start_encoding()
        start_time, elapsed = time.monotonic(), 0
        for clip in cycle(self._clips):
            with av.open(str(clip)) as source:
                video = source.streams.video[0]
                clip_start, clip_duration = (video.start_time or 0) * video.time_base, 0
                for packet in source.demux():
                    if packet.dts is None or (packet.stream is not video and packet.pts < 0):
                        continue
                    if packet.stream is video:
                        packet_end = (packet.pts + packet.duration) * packet.time_base - clip_start
                        clip_duration = max(clip_duration, packet_end)
                    offset = round((elapsed - clip_start) / packet.time_base)
                    packet.pts += offset
                    packet.dts += offset
                    send_time = start_time + float(packet.dts * packet.time_base)
                    if self._stopped.wait(max(0, send_time - time.monotonic())):
                        return
                    if not self._suspended.is_set():
                        packet.stream = streams[packet.stream.index]
                        self._mux_packet(output, packet)
            elapsed += clip_duration

    def _mux_packet(self, output, packet):
        # The audio track may be longer than the video track, and overlap the next loop.
        if packet.stream.type == "audio":
            if packet.dts <= self._last_audio_dts.get(output, -1):
                return
            self._last_audio_dts = {output: packet.dts}
        output.mux(packet)
        self._first_packet_sent.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
