"""What Airflow asks of an installed provider package."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "dropflow",
        "name": "Dropflow",
        "description": "Waits for whole files in a folder, and hands them to mapped tasks.",
        "sensors": [{"integration-name": "Dropflow", "python-modules": ["dropflow.airflow.sensor"]}],
        "triggers": [{"integration-name": "Dropflow", "python-modules": ["dropflow.airflow.trigger"]}],
    }
