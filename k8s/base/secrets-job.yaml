# Creates the Secret that the other resources refer to. An existing Secret is not modified.
apiVersion: v1
kind: ServiceAccount
metadata: {name: classpulse-make-secrets}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: classpulse-make-secrets}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: classpulse-make-secrets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: classpulse-make-secrets}
subjects:
  - {kind: ServiceAccount, name: classpulse-make-secrets}
---
apiVersion: batch/v1
kind: Job
metadata: {name: classpulse-make-secrets}
spec:
  ttlSecondsAfterFinished: 0 # a Job is immutable, so it must be deleted before the next apply
  template:
    spec:
      restartPolicy: OnFailure
      serviceAccountName: classpulse-make-secrets
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: make-secrets
          image: classpulse
          command: [python, /job/make_secrets.py, /var/run/secrets/kubernetes.io/serviceaccount]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 128Mi}}
          volumeMounts:
            - {name: job, mountPath: /job}
      volumes:
        - {name: job, configMap: {name: classpulse-make-secrets}}
