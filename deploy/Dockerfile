# From the repository's root: docker build -f deploy/Dockerfile -t fleetwhy .
FROM python:3.11.13-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/fleetwhy
RUN /opt/fleetwhy/bin/pip install --no-cache-dir --only-binary :all: --constraint requirements.lock .

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --no-create-home --home-dir /tmp --shell /usr/sbin/nologin fleetwhy
# A new volume takes its owner from here.
RUN install -d -o 10001 -m 700 /var/lib/fleetwhy-key
COPY --from=build /opt/fleetwhy /opt/fleetwhy
ENV PATH=/opt/fleetwhy/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /tmp
CMD ["fleetwhy", "--help"]
