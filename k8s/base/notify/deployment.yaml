# ../pod.yaml and ../probes.yaml add what all services share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notify
spec:
  # No autoscaler: it is idle between crossings. More replicas share the cities among them.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: notify
  template:
    metadata:
      labels:
        app.kubernetes.io/name: notify
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: hazegrid
          args: [run, notify]
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 1Gi}
          env:
            - name: HAZEGRID_NOTIFY_URLS
              valueFrom:
                secretKeyRef: {name: hazegrid-notify, key: urls, optional: true}
            - name: HAZEGRID_NOTIFY_ROUTES
              valueFrom:
                secretKeyRef: {name: hazegrid-notify, key: routes, optional: true}
