# Wireloom against the cluster in your kubeconfig. docs/compose.md explains each variable.
#
#   printf 'REDIS_PASSWORD=%s\nFLOWER_PASSWORD=%s\nRUN_AS=%s\n' \
#       "$(openssl rand -hex 24)" "$(openssl rand -hex 12)" "$(id -u):$(id -g)" >> .env
#   docker compose up --build --scale worker=4

name: wireloom

x-installation: &installation
  WIRELOOM_INSTALLATION: ${INSTALLATION:-}
  WIRELOOM_REDIS: redis://:${REDIS_PASSWORD:?put one in .env, of letters and digits only}@redis:6379/0

# The image has no curl. This passes if its argument, HOST:PORT/PATH, answers 200, and prints the answer.
# It runs every few seconds, and urllib would triple its cost and use any proxy that Docker sets.
x-probe: &probe |
  import socket, sys
  address, _, path = sys.argv[1].partition("/")
  connection = socket.create_connection(address.encode().split(b":"))
  connection.sendall(f"GET /{path} HTTP/1.0\r\nHost: {address}\r\n\r\n".encode())
  head, _, body = connection.makefile().read().partition("\n\n")
  print(body)
  sys.exit(head.split()[1:2] != ["200"])

x-probe-timing: &probe-timing
  interval: 5s
  timeout: 3s
  retries: 3
  start_period: 2m  # A check that passes ends this period early.

x-service: &service
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-wireloom: &wireloom
  <<: *service
  build: ${IMAGE_FOLDER:-.}
  depends_on:
    redis: {condition: service_healthy}

x-role: &role
  <<: *wireloom
  user: ${RUN_AS:-1000:1000}  # usually, only its owner can read a kubeconfig
  working_dir: /app
  stop_grace_period: 30s  # a role ends within its --grace-period of 25 s
  env_file: ${SETTINGS_FILE:-/dev/null}
  environment: &role-variables
    <<: *installation
    WIRELOOM_KUBECONFIG: /kubeconfig
    WIRELOOM_CONTEXT: ${KUBE_CONTEXT:-}
    WIRELOOM_HEALTH_PROBE_BIND_ADDRESS: 127.0.0.1:8081
  healthcheck:
    <<: *probe-timing
    test: [CMD, python, -I, -S, -c, *probe, "127.0.0.1:8081/readyz"]
  volumes:
    - type: bind
      source: ${KUBECONFIG:-~/.kube/config}
      target: /kubeconfig
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${APP_FOLDER:-./examples/widget}
      target: /app
      read_only: true
      bind: {create_host_path: false}

services:
  redis:
    <<: *service
    image: docker.io/library/redis:8.8
    user: "65534:65534"
    # It saves nothing, since all that it holds is rebuilt from the clusters.
    # The password is kept off the command line, which every user of the host can read.
    command:
      - sh
      - -ec
      - |
        case $$REDISCLI_AUTH in *[!-._~A-Za-z0-9]*)
            echo "REDIS_PASSWORD goes into a URL: use letters and digits only" >&2; exit 1
        esac
        exec redis-server --dir /tmp --save "" --maxmemory-policy noeviction - <<END
        requirepass $$REDISCLI_AUTH
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put one in .env, of letters and digits only}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      timeout: 3s
      retries: 15

  watcher:
    <<: *role
    command: watcher ${APP:-widget.py}

  scheduler:
    <<: *role
    command: scheduler

  worker:
    <<: *role
    command: worker ${APP:-widget.py}
    scale: 2

  # It starts only with COMPOSE_PROFILES=webhook. Once it has run, its configurations refuse writes whenever it is down.
  webhook:
    <<: *role
    profiles: [webhook]
    command: webhook ${APP:-widget.py}
    environment:
      <<: *role-variables
      # The role exits without it. Compose would ask for a required variable even with the profile off.
      WIRELOOM_WEBHOOK_URL: ${WEBHOOK_URL:-}
      WIRELOOM_WEBHOOK_BIND_ADDRESS: ":9443"
    ports:
      - ${WEBHOOK_ADDRESS:-127.0.0.1}:${WEBHOOK_PORT:-9443}:9443

  flower:
    <<: *wireloom
    command: flower --address 0.0.0.0 --port 5555
    environment:
      <<: *installation
      WIRELOOM_BASIC_AUTH: admin:${FLOWER_PASSWORD:?put one in .env}
    healthcheck:
      <<: *probe-timing
      test: [CMD, python, -I, -S, -c, *probe, "127.0.0.1:5555/healthcheck"]
    ports:
      - 127.0.0.1:${FLOWER_PORT:-5555}:5555
