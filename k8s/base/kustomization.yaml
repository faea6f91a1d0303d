apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hazegrid
resources:
  - namespace.yaml
  - topics.yaml
  - ingest
  - features
  - crowd
  - grid
  - learner
  - rebuild
  - fuser
  - forecast
  - api
  - notify
  - network/deny.yaml
  - network/dns.yaml
  - network/outbound.yaml
  - network/feeds.yaml
  - network/notices.yaml
  - network/route.yaml
  - network/metrics.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: hazegrid
    includeTemplates: true
configMapGenerator:
  - name: hazegrid
    envs: [settings.env]
patches:
  - path: pod.yaml
    target: {kind: Deployment|Job}
  - path: probes.yaml
    target: {kind: Deployment}
