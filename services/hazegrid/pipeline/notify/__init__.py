"""`notify` sends notices to the operator's addresses, and pushes to residents' phones.

Both are stored before they are sent, and marked as sent afterwards. A kill in between repeats one
with the same id, and loses none.

- `service` is the message handler. It only adds each live alert to its region's `outbox`.
- `notices` empties the outboxes, with a thread for each address. `channels` calls Apprise.
- `pushes` compares each new map with the subscriptions, by the rules in `air`. `push_client`
  encrypts and posts.
- `wording` writes the texts of both, and `senders` starts the threads.

Only `serve` and `run notify` start the senders, so a replay or the demo has nothing to send with.
On Kafka, a replica sends for the regions whose partition of the alerts topic it reads.
"""
