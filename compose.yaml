# A team on one host. docs/deployment.md says what goes in .env.
name: wavecard

x-wavecard: &wavecard
  build: .
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

x-settings: &settings
  WAVECARD_DATABASE_URL: postgres://wavecard:${POSTGRES_PASSWORD:?set it in .env}@postgres/wavecard
  WAVECARD_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

services:
  server:
    <<: *wavecard
    environment:
      <<: *settings
      WAVECARD_URL: ${WAVECARD_URL:-http://localhost:8400}
      WAVECARD_SECRET_KEY: ${WAVECARD_SECRET_KEY:?set it in .env}
    ports: ["127.0.0.1:8400:8400"]
    volumes: ["home:/var/lib/wavecard"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:8400/health')"]
      interval: 10s
      start_period: 10m  # an upgrade backs up first

  worker:
    <<: *wavecard
    command: [worker]
    depends_on:
      server: {condition: service_healthy}  # so that the server upgrades, and the backup is on its volume
    environment:
      <<: *settings
      WAVECARD_SANDBOX: require
    cap_add: [SYS_PTRACE]  # or Docker forbids a call that `sandbox: strict` needs; see docs/security.md
    env_file: [{path: .env.agents, required: false}]  # the providers' keys
    stop_grace_period: 30m  # an attempt's default timeout
    deploy: {replicas: 2}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: wavecard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wavecard]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]

volumes:
  database:
  home:
