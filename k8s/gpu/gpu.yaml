# Nothing here requests a GPU until it has cameras to serve. So in an upgrade the new cluster becomes
# ready without one, the old cluster is deleted, and its GPUs pass to the new.
- op: replace
  path: /spec/serveConfigV2
  value: |
    applications:
      - name: classpulse
        import_path: classpulse.serve_app.application:build
        args: {device: cuda, reserve_cpus: 3.5, stream_actors: 4, max_cameras: 1000}
        deployments:
          - name: Api
            num_replicas: 2
          - name: Classifier
            ray_actor_options: {num_cpus: 1, num_gpus: 0.25}
            autoscaling_config:
              min_replicas: 0
              initial_replicas: 0
              max_replicas: 10
              target_ongoing_requests: 2
              downscale_delay_s: 1200
- {op: copy, from: /spec/rayClusterConfig/workerGroupSpecs/0, path: /spec/rayClusterConfig/workerGroupSpecs/-}
- {op: replace, path: /spec/rayClusterConfig/workerGroupSpecs/0/maxReplicas, value: 1}
- {op: replace, path: /spec/rayClusterConfig/workerGroupSpecs/1/groupName, value: gpu}
- {op: replace, path: /spec/rayClusterConfig/workerGroupSpecs/1/minReplicas, value: 0}
- {op: replace, path: /spec/rayClusterConfig/workerGroupSpecs/1/maxReplicas, value: 10}
- op: replace
  path: /spec/rayClusterConfig/workerGroupSpecs/1/template/spec/containers/0/resources
  value:
    requests: {cpu: "15", memory: 32Gi}
    limits: {cpu: "15", memory: 32Gi, nvidia.com/gpu: 1}
- op: add
  path: /spec/rayClusterConfig/workerGroupSpecs/1/template/spec/tolerations
  value:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
