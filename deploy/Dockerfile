# From the checkout's root: docker build -f deploy/Dockerfile -t skill-registry .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --features embeddings --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /data
COPY --from=build /source/target/release/registry /source/target/release/registry-server /usr/local/bin/
USER 10001:10001
ENV REGISTRY_LISTEN=0.0.0.0:8080 REGISTRY_DATA_DIR=/data REGISTRY_LOG_FORMAT=json REGISTRY_LOG_REQUESTS=true
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["registry-server"]
