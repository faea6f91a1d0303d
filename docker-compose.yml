# Hazegrid on one machine. Run docker/setup first; see docs/deploying.md.
name: hazegrid

x-server: &server
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # rotates, unlike the default

x-store-keys: &store-keys
  AWS_ACCESS_KEY_ID: ${STORE_KEY_ID:?run docker/setup}
  AWS_SECRET_ACCESS_KEY: ${STORE_SECRET:?run docker/setup}

x-settings: &settings
  <<: *store-keys
  AWS_ENDPOINT: http://store-proxy:8333
  AWS_ALLOW_HTTP: "true"
  AWS_REGION: us-east-1
  HAZEGRID_STORE: s3://hazegrid/data
  HAZEGRID_BROKERS: kafka:19092
  HAZEGRID_HOST: 0.0.0.0
  HAZEGRID_PORT: "8000"
  # Docker's networks. No service has a port on the host, so requests come through the proxy.
  HAZEGRID_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
  # Passed on only if .env sets them.
  HAZEGRID_CORS_ORIGINS:
  HAZEGRID_HISTORY_DAYS:
  HAZEGRID_LOG_LEVEL:
  HAZEGRID_MOST_EXPORTS:
  HAZEGRID_MOST_LAG_SECONDS:
  HAZEGRID_MOST_STREAMS:
  HAZEGRID_PARTITIONS:
  HAZEGRID_PHOTO_NETWORK:
  HAZEGRID_PUBLIC_URL:
  HAZEGRID_PURPLEAIR_CONSENT:
  HAZEGRID_PUSH:
  HAZEGRID_PUSH_HOSTS:
  HAZEGRID_QUERIES_A_MINUTE:
  HAZEGRID_READ_ONLY:
  HAZEGRID_STALL_SECONDS:
  HAZEGRID_STREAMS_AN_ADDRESS:
  HAZEGRID_TILES:
  HAZEGRID_TILES_CREDIT:
  HAZEGRID_TILES_CREDIT_URL:

x-hazegrid: &hazegrid
  <<: *server
  build: .
  read_only: true
  tmpfs: ["/tmp:mode=1777,size=1g"]
  cap_drop: [ALL]

x-service: &service
  <<: *hazegrid
  environment: *settings
  stop_grace_period: 30s
  depends_on: &prepared
    topics: {condition: service_completed_successfully}
    bucket: {condition: service_completed_successfully}
    store-proxy: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - from urllib.request import urlopen;
        urlopen('http://127.0.0.1:8000/readyz', timeout=2);
        urlopen('http://127.0.0.1:8000/healthz', timeout=2)
    interval: 10s
    timeout: 5s
    start_period: 20m # ingest first asks the feeds, and plays two weeks of the city

services:
  kafka:
    <<: *server
    image: apache/kafka:4.1.1
    environment:
      CLUSTER_ID: aGF6ZWdyaWQtY29tcG9zZQ # a name, not a secret
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: SERVICES://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: SERVICES://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: SERVICES:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # With no second replica, only the disk can make an acknowledged message durable.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 5m

  store:
    <<: *server
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      # Only S3 asks for keys, so every port stays inside this container. See store-proxy.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.localSocket=/data/s3.sock
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0 # as many as the disk holds
    environment: *store-keys
    volumes: [store:/data]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 5m

  store-proxy:
    <<: *server
    image: caddy:2.11.2
    volumes: [./docker/store.Caddyfile:/etc/caddy/Caddyfile:ro, "store:/store:ro"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 5m
    depends_on: [store] # whose image gives the new volume its owner

  bucket:
    <<: *server
    restart: on-failure
    image: chrislusf/seaweedfs:4.18
    network_mode: service:store
    entrypoint: [sh, -c]
    command: # it fails unless the listing shows the bucket
      - |
        weed shell -master=127.0.0.1:9333 <<END | grep 'hazegrid.size:'
        s3.bucket.create -name hazegrid
        fs.configure -locationPrefix /buckets/hazegrid/ -volumeGrowthCount 1 -apply
        s3.bucket.list
        END
    depends_on:
      store: {condition: service_healthy}

  topics:
    <<: *hazegrid
    restart: on-failure
    command: [topics]
    environment: *settings
    depends_on:
      kafka: {condition: service_healthy}

  ingest:
    <<: *service
    command: [run, ingest]
    environment:
      <<: *settings
      HAZEGRID_CITIES: ${CITIES:-/cities/simulated}
      HAZEGRID_TOKEN: ${HAZEGRID_TOKEN:?run docker/setup}
      # Passed on only if .env or the shell sets them.
      HAZEGRID_OPENAQ_KEY:
      HAZEGRID_OPENAQ_URL:
      HAZEGRID_OPEN_METEO_KEY:
      HAZEGRID_OPEN_METEO_URL:
      HAZEGRID_OPEN_METEO_AIR_QUALITY_URL:
      HAZEGRID_OVERPASS_URL:
      HAZEGRID_PURPLEAIR_KEY:
      HAZEGRID_PURPLEAIR_URL:
      HAZEGRID_SENSOR_COMMUNITY_URL:
      HAZEGRID_SENSOR_COMMUNITY_ARCHIVE_URL:
      HAZEGRID_TABLE_URLS:
      HAZEGRID_CAMERA_URLS:
    volumes: ["${CITIES_FOLDER:-simulated}:/cities:ro"]
    depends_on:
      <<: *prepared
      simulated-city: {condition: service_completed_successfully, required: false}

  features:
    <<: *service
    command: [run, features]

  crowd:
    <<: *service
    command: [run, crowd]

  grid:
    <<: *service
    command: [run, grid]

  learner:
    <<: *service
    command: [run, learner]

  rebuild:
    <<: *service
    command: [run, rebuild]
    stop_grace_period: 120s

  fuser:
    <<: *service
    command: [run, fuser]

  forecast:
    <<: *service
    command: [run, forecast]

  api:
    <<: *service
    command: [run, api]

  notify:
    <<: *service
    command: [run, notify]
    environment:
      <<: *settings
      # Passed on only if .env or the shell sets them.
      HAZEGRID_NOTIFY_ROUTES:
      HAZEGRID_NOTIFY_URLS:

  proxy:
    <<: *server
    image: caddy:2.11.2
    ports: ["127.0.0.1:${MAP_PORT:-8000}:8000"]
    volumes: [./docker/Caddyfile:/etc/caddy/Caddyfile:ro]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8000/healthz"]
      start_period: 5m

  prometheus:
    <<: *server
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./monitoring/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *server
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run docker/setup}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./monitoring/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./monitoring/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      start_period: 2m

  simulated-city:
    <<: *hazegrid
    profiles: [simulated]
    restart: "no"
    entrypoint: [sh, -c]
    command:
      - test -d /cities/simulated ||
        hazegrid simulate city --out /cities/simulated --until-now --days 2 --participants 16
    volumes: [simulated:/cities]

  simulated-crowd:
    <<: *hazegrid
    profiles: [simulated]
    command: [simulate, city, --to, "http://proxy:8000", --participants, "32"]
    environment:
      HAZEGRID_TOKEN: ${HAZEGRID_TOKEN:?run docker/setup}
    depends_on:
      ingest: {condition: service_healthy}
      proxy: {condition: service_healthy}

volumes:
  kafka:
  store:
  prometheus:
  grafana:
  simulated:
