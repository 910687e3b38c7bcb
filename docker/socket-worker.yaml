# Added when DOCKER_SOCKET is set, under CeleryExecutor. It makes every task root on this host.
services:
  worker:
    volumes: ["${DOCKER_SOCKET}:/var/run/docker.sock"]
