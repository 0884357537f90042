apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: classpulse
resources:
  - namespace.yaml
  - secrets-job.yaml
  - redis.yaml
  - rayservice.yaml
  - network-policy.yaml
configMapGenerator:
  - name: classpulse-make-secrets
    files: [make_secrets.py]
    options: {disableNameSuffixHash: true}
