# UNTESTED: no container engine has built this file. docs/operations.md says what has been checked.
FROM python:3.11-slim-bookworm AS build
# Any of local, embeddings, google and otel, with commas between.
ARG EXTRAS=otel
COPY . /source
RUN python -m venv /opt/remit \
    && /opt/remit/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.11-slim-bookworm
# Add here whatever your tasks' commands and MCP servers need.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home remit \
    && install --directory --owner remit --group remit --mode 700 /data /backups /workspace
COPY --from=build /opt/remit /opt/remit
ENV PATH=/opt/remit/bin:$PATH \
    REMIT_HOME=/data/home \
    REMIT_BACKUPS_FOLDER=/backups \
    REMIT_WORKSPACES_DEFAULT=/workspace \
    XDG_CACHE_HOME=/data/cache
USER 10001
WORKDIR /workspace
VOLUME ["/data", "/backups", "/workspace"]
EXPOSE 8642
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-I", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8642); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["remit"]
CMD ["serve", "--host", "0.0.0.0"]
