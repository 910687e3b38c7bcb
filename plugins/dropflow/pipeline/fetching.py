"""Bringing claimed files from their server into the store."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

from dropflow.errors import DropflowError
from dropflow.ledger import claims, sources
from dropflow.ledger.claims import Claim
from dropflow.pipeline.shipping import reclaim
from dropflow.postgres import Connection
from dropflow.settings import SourceSettings
from dropflow.sources import RemoteFile, remote_source
from dropflow.sources.remote import Changed, Unreadable
from dropflow.store import Store

log = logging.getLogger(__name__)

# The rest are fetched by the next run, so that the first rows of a backlog come soon.
FILES_A_RUN = 2000


@dataclass(frozen=True)
class Fetched:
    """:param first_missing: the key of the first file to try again. Later ones must wait for it."""

    problem: DropflowError | None = None
    first_missing: str | None = None


def fetch(connection: Connection, feed: str, settings: SourceSettings, store: Store) -> Fetched:
    """Safe to run again, or twice at once: a claim names one exact version."""
    stored = store.claimed_keys()
    wanted = claims.to_fetch(connection, feed, but=stored, limit=max(1, FILES_A_RUN - len(stored)))
    is_away = Event()
    with remote_source(settings) as source:

        def bring(claim: Claim) -> Exception | None:
            assert claim.remote
            if claim.remote["url"] != source.url:
                return Changed()
            if is_away.is_set():
                return _NotTried()
            try:
                with store.receiving(claim.claim_key, claim.name) as copy:
                    source.download(RemoteFile(**claim.remote["file"]), copy)
            except (Changed, Unreadable) as error:
                return error
            except DropflowError as error:
                is_away.set()
                return error
            return None

        with ThreadPoolExecutor(source.at_once) as threads:
            outcomes = dict(
                zip((claim.claim_key for claim in wanted), threads.map(bring, wanted), strict=True)
            )
    store.sync()

    changed = [key for key, outcome in outcomes.items() if isinstance(outcome, Changed)]
    # Another task may have fetched it just in time, or before a restore.
    reclaim(store, changed)
    if changed := sorted(set(changed) - {file.key for file in store.claimed_among(changed)}):
        log.info("%d files were changed or removed before they could be fetched", len(changed))
        with connection.transaction():
            sources.untake(connection, changed)
            claims.remove(connection, changed)
    errors = {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, DropflowError)}
    for key, error in errors.items():
        log.warning("%s", error)
        claims.note_problem(connection, [key], str(error) if isinstance(error, Unreadable) else None)
    claims.note_problem(
        connection, [c.claim_key for c in wanted if c.problem and not outcomes[c.claim_key]], None
    )
    missing = (
        key for key, outcome in outcomes.items() if outcome and not isinstance(outcome, Changed | Unreadable)
    )
    return Fetched(next(iter(errors.values()), None), min(missing, default=None))


class _NotTried(Exception):
    """The server failed for an earlier file, and each further try could take its timeout."""
