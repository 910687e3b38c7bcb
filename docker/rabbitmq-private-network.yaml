# Added when PRIVATE_ADDRESS is set and BROKER is rabbitmq.
services:
  rabbitmq:
    ports: ["${PRIVATE_ADDRESS}:${RABBITMQ_PORT}:5672"]
