# ../pod.yaml and ../probes.yaml add what all services share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingest
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ingest
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ingest
    spec:
      terminationGracePeriodSeconds: 35
      containers:
        - name: hazegrid
          args: [run, ingest]
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 1536Mi}
          lifecycle:
            preStop: # until the route has stopped sending requests here
              sleep: {seconds: 5}
          env:
            - {name: HAZEGRID_CITIES, value: /cities}
            - name: HAZEGRID_TOKEN
              valueFrom:
                secretKeyRef: {name: hazegrid-operator, key: token}
            - name: HAZEGRID_OPENAQ_KEY
              valueFrom:
                secretKeyRef: {name: hazegrid-feeds, key: openaq, optional: true}
            - name: HAZEGRID_OPEN_METEO_KEY
              valueFrom:
                secretKeyRef: {name: hazegrid-feeds, key: open-meteo, optional: true}
            - name: HAZEGRID_PURPLEAIR_KEY
              valueFrom:
                secretKeyRef: {name: hazegrid-feeds, key: purpleair, optional: true}
            - name: HAZEGRID_TABLE_URLS
              valueFrom:
                secretKeyRef: {name: hazegrid-feeds, key: table-urls, optional: true}
            - name: HAZEGRID_CAMERA_URLS
              valueFrom:
                secretKeyRef: {name: hazegrid-feeds, key: camera-urls, optional: true}
          volumeMounts:
            - {name: city, mountPath: /cities/city, readOnly: true}
            - {name: city-2, mountPath: /cities/city-2, readOnly: true}
            - {name: city-3, mountPath: /cities/city-3, readOnly: true}
            - {name: city-4, mountPath: /cities/city-4, readOnly: true}
            - {name: city-5, mountPath: /cities/city-5, readOnly: true}
            - {name: city-6, mountPath: /cities/city-6, readOnly: true}
            - {name: city-7, mountPath: /cities/city-7, readOnly: true}
            - {name: city-8, mountPath: /cities/city-8, readOnly: true}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ingest
      volumes:
        - {name: city, configMap: {name: city}}
        # Each is empty until its ConfigMap is made, and is then filled in the running pod.
        - {name: city-2, configMap: {name: city-2, optional: true}}
        - {name: city-3, configMap: {name: city-3, optional: true}}
        - {name: city-4, configMap: {name: city-4, optional: true}}
        - {name: city-5, configMap: {name: city-5, optional: true}}
        - {name: city-6, configMap: {name: city-6, optional: true}}
        - {name: city-7, configMap: {name: city-7, optional: true}}
        - {name: city-8, configMap: {name: city-8, optional: true}}
