apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hazegrid
  annotations:
    # For nginx, which would buffer the stream and refuse photos over 1 MB.
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-body-size: 65m
spec:
  ingressClassName: nginx # one that `kubectl get ingressclass` lists
  tls:
    - hosts: [air.example.org]
      secretName: hazegrid-tls
  rules:
    - host: air.example.org
      http:
        paths:
          - path: /v1/batches
            pathType: Exact
            backend: {service: {name: ingest-http, port: {name: http}}}
          - path: /v1/photos
            pathType: Exact
            backend: {service: {name: ingest-http, port: {name: http}}}
          - path: /v1/reports
            pathType: Exact
            backend: {service: {name: ingest-http, port: {name: http}}}
          - path: /v1/push
            pathType: Exact
            backend: {service: {name: ingest-http, port: {name: http}}}
          - path: /v1/subscription
            pathType: Exact
            backend: {service: {name: ingest-http, port: {name: http}}}
          - path: /v1/devices
            pathType: Prefix
            backend: {service: {name: ingest-http, port: {name: http}}}
          - path: /v1/past
            pathType: Prefix
            backend: {service: {name: ingest-http, port: {name: http}}}
          - path: /metrics
            pathType: Prefix
            backend: {service: {name: nowhere, port: {name: http}}}
          - path: /
            pathType: Prefix
            backend: {service: {name: api-http, port: {name: http}}}
