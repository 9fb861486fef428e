# Two instances of Aegra, on 127.0.0.1:2026 and 2027. See docs/scaling.md.
name: tachava

x-aegra: &aegra
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: ../.env
  environment:
    DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?set it in .env}@postgres/postgres
    REDIS_URL: redis://redis
  restart: unless-stopped
  # Aegra gives its runs 30 s to end, and then hands them on.
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 2026))"]
    interval: 10s
    start_period: 2m

services:
  first:
    <<: *aegra
    ports: ["127.0.0.1:2026:2026"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
  second:
    <<: *aegra
    ports: ["127.0.0.1:2027:2026"]
    # The first creates the tables.
    depends_on:
      first: {condition: service_healthy}
  postgres:
    image: postgres:15
    command: [postgres, -c, max_connections=120]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["runs:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 1m
  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  runs:
