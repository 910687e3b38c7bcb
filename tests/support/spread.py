"""A stack whose store is a bucket, and whose workers are on hosts that share no folder with it."""

import json
from contextlib import ExitStack, contextmanager

from tests.support.hosts import private_network, take_offer
from tests.support.s3 import running_s3
from tests.support.stack import Stack


class SpreadStack(Stack):
    """`store` is its bucket on the server `s3`, which the connection `partner` opens too."""

    hosts = ()

    def containers(self, service=None, *, stopped_too=False):
        own = super().containers(service, stopped_too=stopped_too)
        return own + [
            each for host in self.hosts for each in host.containers(service, stopped_too=stopped_too)
        ]


@contextmanager
def spread_stack(folder, *, hosts, slots=2, **settings):
    with ExitStack() as cleanup:
        address = cleanup.enter_context(private_network()).address
        s3 = cleanup.enter_context(running_s3("minio", address))
        store = s3.new_bucket()
        settings |= {"STORE": f"s3://{store}", "PRIVATE_ADDRESS": address}
        stack = SpreadStack.throwaway(folder / "main", WORKERS=0, REMOTE_SLOTS=hosts * slots, **settings)
        stack.s3, stack.store = s3, store
        (stack.root / ".private.env").write_text(f"S3_SECRET={s3.secret_key}\n")
        connection = s3.connection() | {"password": "${S3_SECRET}"}
        declared = {"connections": dict.fromkeys(("store", "partner"), connection)}
        (stack.root / "config" / "declarations.yaml").write_text(json.dumps(declared))
        cleanup.callback(stack.destroy)
        stack.up()
        stack.hosts = [Stack.throwaway(folder / f"host-{n}", WORKER_SLOTS=slots) for n in range(hosts)]
        for host in stack.hosts:
            take_offer(host, stack)
            cleanup.callback(host.destroy)
            host.make("worker")
        yield stack
