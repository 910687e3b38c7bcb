# Added when PRIVATE_ADDRESS is set: what a worker on another host connects to.
services:
  postgres:
    ports: ["${PRIVATE_ADDRESS}:${WAREHOUSE_PORT}:5432"]
  redis:
    ports: ["${PRIVATE_ADDRESS}:${REDIS_PORT}:6379"]
  webserver:
    ports: ["${PRIVATE_ADDRESS}:${PORT}:8080"]
