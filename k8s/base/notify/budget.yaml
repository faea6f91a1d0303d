apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: notify
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: notify
