apiVersion: ray.io/v1
kind: RayService
metadata: {name: classpulse}
spec:
  # The args are classpulse's settings. Secrets come from the pods' environment instead.
  serveConfigV2: |
    applications:
      - name: classpulse
        import_path: classpulse.serve_app.application:build
        args: {device: cpu, reserve_cpus: 3, stream_actors: 2, max_cameras: 1000}
        deployments:
          - name: Api
            num_replicas: 2
          - name: Classifier
            ray_actor_options: {num_cpus: 1}
            autoscaling_config: {min_replicas: 1, max_replicas: 16, target_ongoing_requests: 1}
  rayClusterDeletionDelaySeconds: 10 # the new cluster gets the cameras only after the old is deleted
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token, secretName: classpulse}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 300
      securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    # externalStorageNamespace stays unset: a new cluster must not read the old one's state.
    gcsFaultToleranceOptions:
      redisAddress: classpulse-redis:6380
      redisPassword:
        valueFrom:
          secretKeyRef: {name: classpulse, key: redis_password}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", object-store-memory: "400000000", disable-usage-stats: "true"}
      template:
        metadata:
          labels: {app: classpulse}
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: ray
              image: classpulse
              env: &environment
                - name: CLASSPULSE_TOKEN
                  valueFrom:
                    secretKeyRef: {name: classpulse, key: token}
                - name: CLASSPULSE_METRICS_TOKEN
                  valueFrom:
                    secretKeyRef: {name: classpulse, key: metrics_token}
                - name: CLASSPULSE_SECRET_KEY
                  valueFrom:
                    secretKeyRef: {name: classpulse, key: secret_key}
                - name: STORE_PASSWORD
                  valueFrom:
                    secretKeyRef: {name: classpulse, key: redis_password}
                - {name: CLASSPULSE_REDIS_URL, value: "redis://:$(STORE_PASSWORD)@classpulse-redis:6379/0"}
                # A lost node is detected in about 5 s instead of 15.
                - {name: RAY_health_check_period_ms, value: "1000"}
                - {name: RAY_worker_niceness, value: "0"}
                - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility,video"}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: serve, containerPort: 8000}
                - {name: metrics, containerPort: 8080}
                - {name: dashboard, containerPort: 8265}
              startupProbe: &raylet-startup
                httpGet: {path: /api/local_raylet_healthz, port: 52365}
                periodSeconds: 5
                failureThreshold: 60
              livenessProbe: &raylet-liveness
                httpGet: {path: /api/local_raylet_healthz, port: 52365}
                timeoutSeconds: 5
                failureThreshold: 60 # a worker must survive the head's restart
              readinessProbe:
                httpGet: {path: /api/gcs_healthz, port: 8265}
                timeoutSeconds: 5
              securityContext: *restricted
              resources: {requests: {cpu: "2", memory: 5Gi}, limits: {memory: 5Gi}}
              volumeMounts: &mounts
                - {name: model-cache, mountPath: /cache}
          volumes: &volumes
            - {name: model-cache, emptyDir: {sizeLimit: 2Gi}}
    workerGroupSpecs:
      - groupName: cpu
        minReplicas: 1
        maxReplicas: 130
        rayStartParams: {object-store-memory: "400000000"}
        template:
          metadata:
            labels: {app: classpulse}
          spec:
            automountServiceAccountToken: false
            securityContext: *user
            containers:
              - name: ray
                image: classpulse
                env: *environment
                ports:
                  - {name: serve, containerPort: 8000}
                startupProbe: *raylet-startup
                livenessProbe: *raylet-liveness
                # Only a pod with a Serve replica has an HTTP proxy. The others must stay unready,
                # or the Service would send them requests. They still run cameras.
                readinessProbe:
                  httpGet: {path: /-/healthz, port: 8000}
                  timeoutSeconds: 5
                securityContext: *restricted
                resources: {requests: {cpu: "4", memory: 6Gi}, limits: {cpu: "4", memory: 6Gi}}
                volumeMounts: *mounts
            volumes: *volumes
