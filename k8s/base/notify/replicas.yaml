# Lets Prometheus find every replica by DNS, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: notify
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: notify
  ports:
    - {name: http, port: 8000}
