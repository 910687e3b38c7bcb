"""A session with an SFTP server whose host key is known."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from dropflow.errors import ServerError, SettingsError
from dropflow.servers.connections import check_connection

_CONNECT_SECONDS = 10
_SILENCE_SECONDS = 30

logging.getLogger("paramiko").setLevel(logging.WARNING)  # or each look adds three lines to the log


class LoginRefused(ServerError):
    """Servers lock out whoever tries a wrong password often."""


@contextmanager
def session(url: str, connection: str) -> Iterator[Any]:
    """paramiko's client. The URL's host and port win over the connection's."""
    hook = _hook(url, connection)
    with explaining_errors(url, connection):
        client = hook.get_conn()
    with closing(client):
        with explaining_errors(url, connection):
            sftp = client.open_sftp()
            sftp.get_channel().settimeout(_SILENCE_SECONDS)
        yield sftp


@contextmanager
def explaining_errors(url: str, connection: str) -> Iterator[None]:
    import paramiko

    try:
        yield
    except paramiko.BadHostKeyException as error:
        raise ServerError(
            f"The server of {url} shows the host key {error.key.fingerprint}, which is not the one in "
            f"connection '{connection}'. Ask its owner whether the key has changed."
        ) from None
    except paramiko.AuthenticationException:
        raise LoginRefused(f"The server of {url} refused the login of connection '{connection}'.") from None
    except UnicodeDecodeError:
        raise ServerError(f"A name in {url} is not UTF-8, so it cannot be listed. Rename it.") from None
    except (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError) as error:
        said = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ServerError(f"Cannot use {url}: {said.rstrip('.: ')}.") from None


def _hook(url: str, connection: str) -> Any:
    from airflow.providers.ssh.hooks.ssh import SSHHook

    check_connection(connection, "sftp", "ssh")
    try:
        address = urlsplit(url)
        hook = SSHHook(
            ssh_conn_id=connection,
            remote_host=address.hostname or "",
            port=address.port,
            conn_timeout=_CONNECT_SECONDS,
            conn_retry_attempts=1,
            no_host_key_check=False,
        )
    except Exception as error:  # of many types, and one about a key may quote it
        raise SettingsError(
            f"Connection '{connection}' cannot be used ({type(error).__name__}). "
            "Check its host, and host_key and private_key in its extra."
        ) from None
    if hook.host_key is None:
        raise SettingsError(
            f"Connection '{connection}' needs the server's public key as host_key in its extra, such as "
            '"ssh-ed25519 AAAA...". Ask the server\'s owner for it.'
        )
    hook.allow_host_key_change = hook.look_for_keys = False
    return hook
