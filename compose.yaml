# Wireloom against the cluster in your kubeconfig. docs/deploying.md explains each variable.
#
#   printf 'REDIS_PASSWORD=%s\nFLOWER_PASSWORD=%s\nRUN_AS=%s\n' \
#       "$(openssl rand -hex 24)" "$(openssl rand -hex 12)" "$(id -u):$(id -g)" >> .env
#   docker compose up --build --scale worker=4

name: wireloom

x-redis-url: &redis-url
  WIRELOOM_REDIS: redis://:${REDIS_PASSWORD:?put one in .env, of letters and digits only}@redis:6379/0

x-wireloom: &wireloom
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}

x-role: &role
  <<: *wireloom
  user: ${RUN_AS:-1000:1000}  # usually, only its owner can read a kubeconfig
  working_dir: /app
  stop_grace_period: 30s  # a role ends within its --grace-period of 25 s
  environment:
    <<: *redis-url
    WIRELOOM_KUBECONFIG: /kubeconfig
    WIRELOOM_CONTEXT: ${KUBE_CONTEXT:-}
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
    image: redis:8.8
    # It saves nothing, since all that it holds is rebuilt from the clusters.
    command: [
      redis-server,
      --bind, 0.0.0.0,
      --port, "6379",
      --requirepass, "${REDIS_PASSWORD:?put one in .env, of letters and digits only}",
      --maxmemory-policy, noeviction,
      --save, "",
    ]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-}
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 2s
      retries: 15
    restart: unless-stopped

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

  flower:
    <<: *wireloom
    command: flower --address 0.0.0.0 --port 5555
    environment:
      <<: *redis-url
      WIRELOOM_BASIC_AUTH: admin:${FLOWER_PASSWORD:?put one in .env}
    ports:
      - 127.0.0.1:${FLOWER_PORT:-5555}:5555
