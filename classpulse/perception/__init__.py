"""From decoded frames to windows of skeletons: scheduling, detection, tracking and buffering."""
