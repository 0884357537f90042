from classpulse.video.live.packet_buffer import PacketBuffer
from classpulse.video.packets import Packet, StreamInfo


def test_overflow_is_counted_and_the_buffer_resumes_at_a_keyframe():
    buffer = PacketBuffer(max_bytes=1000, max_seconds=3)
    for index in range(95):
        buffer.add_packet(Packet(index / 10, index % 10 == 0, b"x", StreamInfo("h264")))
    packets = buffer.drain_packets()
    assert [packet.t for packet in packets] == [index / 10 for index in range(80, 95)]
    assert buffer.dropped_count == 80
