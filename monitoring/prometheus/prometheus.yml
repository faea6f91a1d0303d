global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: hazegrid
    # Under Compose and Kubernetes alike, a service's name resolves to all of its replicas.
    dns_sd_configs:
      - names: [ingest, features, crowd, grid, learner, rebuild, fuser, forecast, api, notify]
        type: A
        port: 8000
    relabel_configs:
      # The label is not named `service`, because ingest's lag metrics already use that name.
      - source_labels: [__meta_dns_name]
        target_label: component
