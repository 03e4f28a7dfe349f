FROM python:3.13-slim AS tools-amd64

# On arm64 two packages have no wheel: faust-streaming needs a C compiler, and pgpq needs Rust.
FROM python:3.13 AS tools-arm64
COPY --from=rust:1-slim /usr/local/cargo /usr/local/cargo
COPY --from=rust:1-slim /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH

FROM tools-${TARGETARCH} AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/driftgate \
    && /opt/driftgate/bin/pip install --no-cache-dir --constraint requirements.lock ".[postgres,iceberg,glue,protobuf]"

FROM python:3.13-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/driftgate --create-home driftgate
COPY --from=build /opt/driftgate /opt/driftgate
ENV PATH=/opt/driftgate/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/driftgate
ENTRYPOINT ["driftgate"]
CMD ["--help"]
