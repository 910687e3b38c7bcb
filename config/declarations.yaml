# Connections, variables and pools that `make up` puts in Airflow. See docs/configuration.md.
# This file is committed. Write ${NAME} for a secret, and give NAME its value in .private.env.

connections:
  # partner:
  #   conn_type: postgres
  #   host: db.example
  #   login: dropflow
  #   password: ${PARTNER_PASSWORD}
  # store:  # the keys for STORE in .env
  #   conn_type: aws
  #   login: ${STORE_ACCESS_KEY}
  #   password: ${STORE_SECRET_KEY}
  #   extra: {region_name: eu-west-1}  # and endpoint_url, for a server other than Amazon's

variables:
  # regions: [north, south]

pools:
  # partner_api: {slots: 2}
