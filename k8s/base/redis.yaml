# Ray's state is in a separate server, because Ray's head exits whenever that server restarts.
apiVersion: v1
kind: Service
metadata: {name: classpulse-redis}
spec:
  selector: {app: classpulse-redis}
  publishNotReadyAddresses: true # one server's restart must not make the other unreachable
  ports:
    - {name: redis, port: 6379}
    - {name: ray-state, port: 6380}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: classpulse-redis}
spec:
  serviceName: classpulse-redis
  selector:
    matchLabels: {app: classpulse-redis}
  template:
    metadata:
      labels: {app: classpulse-redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: redis
          image: redis:7.2-bookworm
          # No snapshots: they would keep skeletons that the append-only file has dropped.
          # On a full disk, appendfsync everysec corrupts that file; with always, Redis exits instead.
          command:
            - bash
            - -c
            - >-
              exec redis-server - --dir /data --appendonly yes --appendfsync always --save ''
              --maxmemory 2gb --maxmemory-policy noeviction <<< "requirepass $REDISCLI_AUTH"
          env: &password
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: classpulse, key: redis_password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [bash, -c, "redis-cli ping | grep -q PONG"]}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: redis}
          securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          # A rewrite of the append-only file can double the memory use.
          resources: {requests: {cpu: 500m, memory: 3Gi}, limits: {memory: 4Gi}}
          volumeMounts: &data
            - {name: data, mountPath: /data}
        - name: ray-state
          image: redis:7.2-bookworm
          command:
            - bash
            - -c
            - >-
              exec redis-server - --port 6380 --dir /data --appendonly yes --appenddirname ray
              --appendfsync always --save '' <<< "requirepass $REDISCLI_AUTH"
          env: *password
          ports:
            - {name: ray-state, containerPort: 6380}
          livenessProbe:
            tcpSocket: {port: ray-state}
          securityContext: *restricted
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          volumeMounts: *data
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
