"""A real SMTP server on loopback, which keeps the mail that it gets."""

import email
import email.policy
import time
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support.processes import free_ports


class Mailbox:
    def __init__(self, port):
        self.url = f"mailto://127.0.0.1:{port}?from=air@city.example&to=council@city.example"
        self.messages, self.arrivals = [], []

    async def handle_DATA(self, server, session, envelope):
        self.arrivals.append(time.perf_counter())
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.SMTP))
        return "250 OK"

    def ids(self):
        return [each["X-Hazegrid-Notice"] for each in self.messages]


@contextmanager
def mail_server():
    mailbox = Mailbox(port := free_ports(1)[0])
    controller = Controller(
        mailbox, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
