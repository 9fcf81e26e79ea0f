# One server with PostgreSQL, and its archives in a volume. Put the two secrets in deploy/.env, each from
# `openssl rand -hex 24`. If you ran the Compose file of release 0.1.0, add compose.minio.yaml.
name: skill-registry

services:
  registry:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    ports:
      - 127.0.0.1:8080:8080
    environment:
      REGISTRY_PUBLIC_URL: ${REGISTRY_PUBLIC_URL:-http://127.0.0.1:8080}
      REGISTRY_ADMIN_TOKEN: ${REGISTRY_ADMIN_TOKEN:?set it in .env}
      REGISTRY_DATABASE_URL: postgres://registry:${DATABASE_PASSWORD:?set it in .env}@database/registry
    volumes:
      # The key and the archives.
      - signing-key:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: registry
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, registry]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
  signing-key:
