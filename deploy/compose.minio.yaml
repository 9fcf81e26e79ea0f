# For a registry whose archives are in MinIO, where the Compose file of release 0.1.0 put them:
#   docker compose -f compose.yaml -f compose.minio.yaml up
# MinIO's image is no longer published, so name one that you have as STORAGE_IMAGE in deploy/.env. To leave MinIO, back
# the registry up with this file, and restore it into empty volumes without it.
services:
  registry:
    environment:
      REGISTRY_STORAGE_URL: s3://skills
      AWS_ENDPOINT: http://storage:9000
      AWS_ALLOW_HTTP: "true"
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: registry
      AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:?set it in .env}
    depends_on:
      storage:
        condition: service_started

  storage:
    image: ${STORAGE_IMAGE:?set it in .env}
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
  storage:
