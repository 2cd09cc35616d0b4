"""A made-up NATS operator, account and user, as its own tools would issue them."""

import base64
import json
import os

import nkeys

UNLIMITED = dict.fromkeys(("subs", "data", "payload"), -1)


def _key(kind):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), kind))


def _token(issuer, subject, **claims):
    def part(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=")

    who = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    header, body = {"typ": "JWT", "alg": "ed25519-nkey"}, who | {"nats": claims | {"version": 2}}
    signed = b".".join(part(json.dumps(each).encode()) for each in (header, body))
    return (signed + b"." + part(issuer.sign(signed))).decode()


def issue_credentials():
    """The broker's settings, and the text of a .creds file that it accepts."""
    operator, account = _key(nkeys.PREFIX_BYTE_OPERATOR), _key(nkeys.PREFIX_BYTE_ACCOUNT)
    user = _key(nkeys.PREFIX_BYTE_USER)
    of_account = _token(operator, account, type="account", limits=UNLIMITED | {"conn": -1})
    settings = (
        f'operator: "{_token(operator, operator, type="operator")}"\nresolver: MEMORY\n'
        f'resolver_preload: {{{account.public_key.decode()}: "{of_account}"}}'
    )
    blocks = {
        "NATS USER JWT": _token(account, user, type="user", **UNLIMITED),
        "USER NKEY SEED": user.seed.decode(),
    }
    return settings, "".join(
        f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n"
        for name, text in blocks.items()
    )
