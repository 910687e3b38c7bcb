"""The settings as a JSON Schema, for editors.

After a change to the model: `python -m dropflow.settings.schema > config/feed-settings.schema.json`.
"""

import json

from dropflow.settings.model import FeedSettings


def schema_text() -> str:
    schema = FeedSettings.model_json_schema()
    for setting in schema["properties"].values():
        setting.pop("title", None)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(head | schema | {"title": "Dropflow feed settings"}, indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
