"""Live sources: RTSP connections, reconnection and camera URLs."""
