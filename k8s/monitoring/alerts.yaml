# Two clusters overlap in an upgrade and export the same metrics, so these take max, never sum.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: classpulse}
spec:
  groups:
    - name: classpulse
      rules:
        - alert: ClasspulseDown
          expr: absent(classpulse_ready == 1)
          for: 2m
          labels: {severity: critical}
          annotations: {summary: "The service or its Redis does not respond, or no actors are running."}
        - alert: ClasspulseCameraDown
          expr: max by (camera, room) (classpulse_camera_state{state=~"connecting|retrying"}) == 1
          for: 3m
          labels: {severity: warning}
          annotations: {summary: "Camera {{ $labels.camera }} in {{ $labels.room }} is not streaming."}
        - alert: ClasspulseCameraUnusable
          expr: max by (camera, room) (classpulse_camera_state{state="unusable"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "The image of camera {{ $labels.camera }} in {{ $labels.room }} is dark, covered, washed out or frozen. The camera's reason says which."}
        - alert: ClasspulseTimetableEnding
          expr: max by (room) (classpulse_room_timetable_end_timestamp_seconds) - time() > 0 < 14 * 86400
          labels: {severity: warning}
          annotations: {summary: "The timetable of {{ $labels.room }} ends in {{ $value | humanizeDuration }}, and analysis with it. Import a new one."}
        - alert: ClasspulseTimetableExpired
          expr: max by (room) (classpulse_camera_state{state="timetable_expired"}) == 1
          labels: {severity: warning}
          annotations: {summary: "The timetable of {{ $labels.room }} has ended. Import a new one, remove it, or pause the cameras."}
        - alert: ClasspulseFallingBehind
          expr: max by (stream) (classpulse_stream_lag_seconds) > 10
          for: 2m
          labels: {severity: warning}
          annotations: {summary: "Messages wait in the {{ $labels.stream }} stream."}
        - alert: ClasspulseDroppingFrames
          expr: |
            max by (camera, room) (rate(classpulse_camera_frames_total{outcome=~"dropped|skipped"}[5m]))
              > 0.25 * max by (camera, room) (rate(classpulse_camera_frames_total{outcome="analysed"}[5m]))
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "Detection cannot keep up with camera {{ $labels.camera }}."}
        - alert: ClasspulseLosingMessages
          expr: max by (stream, cause) (increase(classpulse_messages_lost_total[10m])) > 0
          labels: {severity: warning}
          annotations: {summary: "Messages of the {{ $labels.stream }} stream were lost: {{ $labels.cause }}."}
        - alert: ClasspulseLowCoverage
          expr: |
            max by (room) (avg_over_time(classpulse_room_coverage[5m])) < 0.8
              and on (room) classpulse_room_coverage
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "Much of the time in {{ $labels.room }} is not being analysed."}
        - alert: ClasspulseRedisNearLimit
          expr: max(classpulse_redis_used_bytes / (classpulse_redis_limit_bytes > 0)) > 0.85
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "Redis is nearly full. Raise maxmemory, or lower retention_days."}
        - alert: ClasspulseRedisCannotWrite
          expr: max(classpulse_redis_write_failing) == 1
          labels: {severity: critical}
          annotations: {summary: "Redis cannot write its append-only file. Free space on its disk."}
        - alert: ClasspulseRedisCannotRewrite
          expr: max(classpulse_redis_rewrite_failing) == 1
          for: 3m
          labels: {severity: critical}
          annotations: {summary: "Redis cannot rewrite its append-only file, so deleted skeletons stay on disk. Free space on its disk, and allow BGREWRITEAOF."}
