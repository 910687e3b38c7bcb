# Connections, variables and pools that `make up` puts in Airflow. See docs/configuration.md.
# This file is committed. Write ${NAME} for a secret, and give NAME its value in .private.env.

connections:
  # partner:
  #   conn_type: postgres
  #   host: db.example
  #   login: dropflow
  #   password: ${PARTNER_PASSWORD}

variables:
  # regions: [north, south]

pools:
  # partner_api: {slots: 2}
