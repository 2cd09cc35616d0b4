"""Notification rules: each `[[notify]]` follows a stream, and tells its receivers what changed.

`rules.py` checks them and makes a follower for each receiver, which takes events through the
rule's condition. `receivers.py` has webhooks and JetStream, and `people.py` has Apprise.
"""
