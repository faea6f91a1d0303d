# Push services, webhooks and mail servers. Add the port of any address that uses another.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: notices
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: notify
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 443}
        - {port: 465} # mail over TLS
        - {port: 587} # mail with STARTTLS
