FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock build.rs ./
COPY migrations migrations
COPY src src
RUN cargo build --release --locked

FROM debian:bookworm-slim
# A new volume takes its owner from this folder.
RUN install -d -o 10001 -g 10001 -m 700 /data
# For TLS to the stores.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /build/target/release/hitmeter /usr/local/bin/
USER 10001:10001
ENV HITMETER_LISTEN=0.0.0.0:8080 HITMETER_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=12s --start-period=30s CMD ["hitmeter", "health"]
ENTRYPOINT ["hitmeter"]
CMD ["serve"]
