"""config/declarations.yaml: the connections, variables and pools that `make up` puts in Airflow."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from dropflow.errors import DropflowError
from dropflow.settings import MAIN_CONNECTION

FILE = "config/declarations.yaml"
_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")


class _Entry(BaseModel):
    # A value may be a secret, so no error shows it.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class DeclaredConnection(_Entry):
    conn_type: str
    description: str | None = None
    host: str | None = None
    port: int | None = None
    login: str | None = None
    password: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    extra: dict[str, JsonValue] | None = None


class DeclaredPool(_Entry):
    slots: int = Field(ge=-1)
    description: str = ""
    include_deferred: bool = False


class Declarations(_Entry):
    connections: dict[str, DeclaredConnection] = {}
    variables: dict[str, JsonValue] = {}
    pools: dict[str, DeclaredPool] = {}

    def apply(self) -> None:
        """Store each entry, in place of any of its name. Whatever else Airflow holds stays."""
        if not (self.connections or self.variables or self.pools):
            return
        from dropflow.airflow.internals import metadata

        for name, connection in self.connections.items():
            extra = None if connection.extra is None else json.dumps(connection.extra)
            metadata.store_connection(name, connection.model_dump(by_alias=True) | {"extra": extra})
        for name, value in self.variables.items():
            metadata.store_variable(name, value if isinstance(value, str) else json.dumps(value))
        for name, pool in self.pools.items():
            metadata.store_pool(name, pool.slots, pool.description, include_deferred=pool.include_deferred)


def read_declarations(private: Mapping[str, str]) -> Declarations:
    """:param private: the value for each `${NAME}`."""
    path = Path(os.environ["AIRFLOW_HOME"], FILE)
    try:
        written = (yaml.load(path.read_bytes(), _DatesAsText) if path.exists() else None) or {}
        if isinstance(written, dict):  # a section whose entries are all commented out
            written = {section: entries for section, entries in written.items() if entries is not None}
        declarations = Declarations.model_validate(_fill_in(written, private))
    except yaml.YAMLError as error:
        raise DropflowError(f"{FILE} is not YAML: {error}") from None
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise DropflowError(f"{FILE} is wrong. {'; '.join(problems)}.") from None
    for name, connection in written.get("connections", {}).items():
        if name == MAIN_CONNECTION:  # the stack keeps this one up to date itself
            raise DropflowError(f"{FILE}: the connection '{name}' is the stack's own. Choose another name.")
        if connection.get("password") and not _REFERENCE.fullmatch(connection["password"]):
            raise DropflowError(
                f"{FILE} is committed, and holds the password of '{name}'. "
                "Write password: ${SOME_NAME} there, and SOME_NAME='the password' in .private.env."
            )
    return declarations


class _DatesAsText(yaml.SafeLoader):
    """Airflow stores text and JSON, and neither has dates."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _fill_in(value: Any, private: Mapping[str, str]) -> Any:
    def look_up(reference: re.Match[str]) -> str:
        is_escaped, name = reference.groups()
        if is_escaped:
            return reference[0][1:]
        try:
            return private[name]
        except KeyError:
            raise DropflowError(f"{FILE} uses ${{{name}}}, and .private.env does not set it.") from None

    if isinstance(value, dict):
        return {key: _fill_in(item, private) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill_in(item, private) for item in value]
    return _REFERENCE.sub(look_up, value) if isinstance(value, str) else value
