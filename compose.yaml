# UNTESTED: no container engine has run this file. docs/operations.md says what has been checked, and how to write .env.
name: remit

x-remit: &remit
  build: .
  init: true
  restart: unless-stopped
  # These containers share one home, which the ledger knows by its host's name and its path.
  hostname: remit
  # The model and its key, and any other REMIT_* setting.
  env_file: .env
  environment:
    REMIT_DATABASE_URL: postgresql://remit:${REMIT_DATABASE_PASSWORD:?write it in .env, from `openssl rand -hex 24`}@database/remit
    # The signing and vault keys are derived from it. Without it, neither the ledger nor a backup opens.
    REMIT_KEY: ${REMIT_KEY:?write it in .env, from `openssl rand -hex 32`}
  volumes:
    - data:/data
    - backups:/backups
    - workspace:/workspace
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges:true
    # bubblewrap needs these three, to make a user namespace, to mount in it, and to mount a /proc of its own.
    # They loosen the container. Without them, commands have no sandbox, and each one waits for your approval.
    - seccomp=unconfined
    - apparmor=unconfined
    - systempaths=unconfined
  # A worker drains for 25 seconds.
  stop_grace_period: 30s
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:15
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: remit
      POSTGRES_PASSWORD: ${REMIT_DATABASE_PASSWORD:?write it in .env, from `openssl rand -hex 24`}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, remit]
      interval: 5s
      retries: 20

  # It and the workers have the image's health check, which asks /readyz on port 8642.
  serve:
    <<: *remit
    command: [serve, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:8642:8642

  worker:
    <<: *remit
    command: [worker, --host, 0.0.0.0, --port, "8642"]
    deploy:
      replicas: 2

volumes:
  database:
  data:
  backups:
  workspace:
