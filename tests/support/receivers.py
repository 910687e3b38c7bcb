"""A mail server and a webhook on loopback: `receivers.py MAIL_PORT HOOK_PORT`.

It prints each message as a line of JSON. The webhook is down until a line comes on standard input, and both
stop when that closes.
"""

import email
import email.policy
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

hook_is_up = threading.Event()


def tell(receiver, text):
    sys.stdout.write(json.dumps([receiver, text]) + "\n")
    sys.stdout.flush()


class Mailbox:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        tell("mail", f"{message['subject']}\n{message.get_body(['plain']).get_content()}")
        return "250 OK"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        sent, is_up = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook_is_up.is_set()
        if is_up:
            tell("hook", f"{sent['title']}\n{sent['message']}")
        self.send_response(200 if is_up else 503)
        self.end_headers()


if __name__ == "__main__":
    mail_port, hook_port = map(int, sys.argv[1:])
    Controller(Mailbox(), "127.0.0.1", mail_port, ready_timeout=60).start()
    threading.Thread(target=HTTPServer(("127.0.0.1", hook_port), Hook).serve_forever, daemon=True).start()
    for _ in sys.stdin:
        hook_is_up.set()
