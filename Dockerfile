FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/driftgate \
    && /opt/driftgate/bin/pip install --no-cache-dir --constraint requirements.lock ".[postgres,iceberg]"

FROM python:3.13-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/driftgate --create-home driftgate
COPY --from=build /opt/driftgate /opt/driftgate
ENV PATH=/opt/driftgate/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/driftgate
ENTRYPOINT ["driftgate"]
CMD ["--help"]
