# ../pod.yaml and ../probes.yaml add what all services share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: api
  template:
    metadata:
      labels:
        app.kubernetes.io/name: api
    spec:
      terminationGracePeriodSeconds: 35
      containers:
        - name: hazegrid
          args: [run, api]
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 1280Mi}
          lifecycle:
            preStop: # until the route has stopped sending requests here
              sleep: {seconds: 5}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: api
