apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: classpulse, newName: registry.example.org/classpulse, newTag: 0.3.0-gpu}
patches:
  - path: gpu.yaml
    target: {kind: RayService}
