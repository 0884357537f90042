# Per alert: a time at which it must be silent, and one at which exactly one series fires.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'classpulse_ready', values: 1x10 0x10}
    promql_expr_test:
      - expr: &ClasspulseDown 'count by () (ALERTS{alertname="ClasspulseDown", alertstate="firing"})'
        eval_time: 11m
      - expr: *ClasspulseDown
        eval_time: 14m
        exp_samples: [{labels: '{}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_camera_state{camera="a", room="r", state="retrying"}', values: 0x5 1x10}
      - {series: 'classpulse_camera_state{camera="b", room="r", state="paused"}', values: 1x15}
    promql_expr_test:
      - expr: &ClasspulseCameraDown 'count by (camera, room) (ALERTS{alertname="ClasspulseCameraDown", alertstate="firing"})'
        eval_time: 8m
      - expr: *ClasspulseCameraDown
        eval_time: 10m
        exp_samples: [{labels: '{camera="a", room="r"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_stream_lag_seconds{stream="windows", shard="1"}', values: 0 40 0x3 30x10}
    promql_expr_test:
      - expr: &ClasspulseFallingBehind 'count by (stream) (ALERTS{alertname="ClasspulseFallingBehind", alertstate="firing"})'
        eval_time: 7m
      - expr: *ClasspulseFallingBehind
        eval_time: 9m
        exp_samples: [{labels: '{stream="windows"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_camera_frames_total{camera="a", room="r", outcome="analysed"}', values: 0+150x30}
      - {series: 'classpulse_camera_frames_total{camera="a", room="r", outcome="dropped"}', values: 0+5x10 200+150x20}
    promql_expr_test:
      - expr: &ClasspulseDroppingFrames 'count by (camera, room) (ALERTS{alertname="ClasspulseDroppingFrames", alertstate="firing"})'
        eval_time: 12m
      - expr: *ClasspulseDroppingFrames
        eval_time: 20m
        exp_samples: [{labels: '{camera="a", room="r"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_messages_lost_total{stream="windows", cause="overflow"}', values: 7x10 9x5}
    promql_expr_test:
      - expr: &ClasspulseLosingMessages 'count by (stream, cause) (ALERTS{alertname="ClasspulseLosingMessages", alertstate="firing"})'
        eval_time: 9m
      - expr: *ClasspulseLosingMessages
        eval_time: 12m
        exp_samples: [{labels: '{stream="windows", cause="overflow"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_room_coverage{room="r"}', values: 1 0.2 1x8 0.5x15}
      - {series: 'classpulse_room_coverage{room="over"}', values: 0.1 0.1 stale}
    promql_expr_test:
      - expr: &ClasspulseLowCoverage 'count by (room) (ALERTS{alertname="ClasspulseLowCoverage", alertstate="firing"})'
        eval_time: 12m
      - expr: *ClasspulseLowCoverage
        eval_time: 22m
        exp_samples: [{labels: '{room="r"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_redis_used_bytes', values: 50x10 90x10}
      - {series: 'classpulse_redis_limit_bytes', values: 100x21}
    promql_expr_test:
      - expr: &ClasspulseRedisNearLimit 'count by () (ALERTS{alertname="ClasspulseRedisNearLimit", alertstate="firing"})'
        eval_time: 14m
      - expr: *ClasspulseRedisNearLimit
        eval_time: 18m
        exp_samples: [{labels: '{}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_camera_state{camera="a", room="r", state="unusable"}', values: 0x5 1x20}
    promql_expr_test:
      - expr: &ClasspulseCameraUnusable 'count by (camera) (ALERTS{alertname="ClasspulseCameraUnusable", alertstate="firing"})'
        eval_time: 15m
      - expr: *ClasspulseCameraUnusable
        eval_time: 17m
        exp_samples: [{labels: '{camera="a"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_room_timetable_end_timestamp_seconds{room="r"}', values: 1210200x20}
    promql_expr_test:
      - expr: &ClasspulseTimetableEnding 'count by (room) (ALERTS{alertname="ClasspulseTimetableEnding", alertstate="firing"})'
        eval_time: 9m
      - expr: *ClasspulseTimetableEnding
        eval_time: 11m
        exp_samples: [{labels: '{room="r"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_camera_state{camera="a", room="r", state="timetable_expired"}', values: 0x5 1x5}
    promql_expr_test:
      - expr: &ClasspulseTimetableExpired 'count by (room) (ALERTS{alertname="ClasspulseTimetableExpired", alertstate="firing"})'
        eval_time: 5m
      - expr: *ClasspulseTimetableExpired
        eval_time: 7m
        exp_samples: [{labels: '{room="r"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_redis_write_failing', values: 0x5 1x5}
    promql_expr_test:
      - expr: &ClasspulseRedisCannotWrite 'count by () (ALERTS{alertname="ClasspulseRedisCannotWrite", alertstate="firing"})'
        eval_time: 5m
      - expr: *ClasspulseRedisCannotWrite
        eval_time: 7m
        exp_samples: [{labels: '{}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'classpulse_redis_rewrite_failing', values: 0x5 1x9}
    promql_expr_test:
      - expr: &ClasspulseRedisCannotRewrite 'count by () (ALERTS{alertname="ClasspulseRedisCannotRewrite", alertstate="firing"})'
        eval_time: 8m
      - expr: *ClasspulseRedisCannotRewrite
        eval_time: 10m
        exp_samples: [{labels: '{}', value: 1}]
