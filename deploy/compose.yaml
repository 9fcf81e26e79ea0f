# One server, with PostgreSQL and S3. Put the three secrets in deploy/.env, each from `openssl rand -hex 24`.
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
      REGISTRY_STORAGE_URL: s3://skills
      AWS_ENDPOINT: http://storage:9000
      AWS_ALLOW_HTTP: "true"
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: registry
      AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:?set it in .env}
    volumes:
      - signing-key:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy
      storage:
        condition: service_started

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

  storage:
    image: ${STORAGE_IMAGE:-minio/minio:RELEASE.2025-09-07T16-13-09Z}
    # A folder at the top of its drive is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/skills && exec minio server /data]
    environment:
      MINIO_ROOT_USER: registry
      MINIO_ROOT_PASSWORD: ${STORAGE_PASSWORD}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes:
      - storage:/data
    restart: unless-stopped

volumes:
  database:
  signing-key:
  storage:
