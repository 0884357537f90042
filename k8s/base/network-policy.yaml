apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: classpulse}
spec:
  podSelector:
    matchLabels: {app: classpulse}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: # the API, which requires a token
        - {port: 8000}
    - from:
        - podSelector:
            matchLabels: {app: classpulse}
    - from: # the operator, wherever it is installed
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - {port: 8265}
  egress:
    - to:
        - podSelector: {}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    # Cameras. Narrow these to your networks.
    - to:
        - ipBlock: {cidr: 10.0.0.0/8}
        - ipBlock: {cidr: 172.16.0.0/12}
        - ipBlock: {cidr: 192.168.0.0/16}
---
# The autoscaler calls the Kubernetes API. On Cilium no ipBlock matches that, so this names only ports.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: classpulse-head}
spec:
  podSelector:
    matchLabels: {app: classpulse, ray.io/node-type: head}
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 443}
        - {port: 6443}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: classpulse-redis}
spec:
  podSelector:
    matchLabels: {app: classpulse-redis}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: classpulse}
      ports:
        - {port: 6379}
        - {port: 6380}
