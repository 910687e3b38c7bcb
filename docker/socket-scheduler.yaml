# Added when DOCKER_SOCKET is set, under LocalExecutor. It makes every task root on this host.
services:
  scheduler:
    volumes: ["${DOCKER_SOCKET}:/var/run/docker.sock"]
