# Packages this folder's files as ConfigMaps, for k8s/components/monitoring.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: prometheus
    files: [prometheus/prometheus.yml, prometheus/alerts.yml]
  - name: grafana-datasources
    files: [grafana/datasources/prometheus.yml]
  - name: grafana-dashboards
    files: [grafana/dashboards/provider.yml, grafana/dashboards/hazegrid.json]
