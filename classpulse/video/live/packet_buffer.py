"""The bounded queue between a live source's reader thread and its consumer."""

import threading

from classpulse.video.packets import Packet


class PacketBuffer:
    """Thread-safe. On overflow, drops its contents and all packets until the next keyframe."""

    def __init__(self, max_bytes: int, max_seconds: float) -> None:
        self.dropped_count = 0
        self._max_bytes, self._max_seconds = max_bytes, max_seconds
        self._packets: list[Packet] = []
        self._byte_count = 0
        self._needs_keyframe = False
        self._lock = threading.Lock()

    def add_packet(self, packet: Packet) -> None:
        with self._lock:
            buffered_seconds = packet.t - self._packets[0].t if self._packets else 0
            if buffered_seconds > self._max_seconds or self._byte_count > self._max_bytes:
                self.dropped_count += len(self._packets)
                self._packets, self._byte_count, self._needs_keyframe = [], 0, True
            if packet.is_keyframe:
                self._needs_keyframe = False
            if self._needs_keyframe:
                self.dropped_count += 1
            else:
                self._packets.append(packet)
                self._byte_count += len(packet.data)

    def drain_packets(self) -> list[Packet]:
        with self._lock:
            packets, self._packets, self._byte_count = self._packets, [], 0
        return packets
