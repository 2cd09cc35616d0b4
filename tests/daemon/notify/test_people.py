"""Messages for people, through Apprise."""

import pytest

from daemon.common.config import Rule
from daemon.common.errors import ConfigError
from daemon.notify.rules import MOST_MESSAGES, open_receiver

HOSTILE = (
    "<img src=x> {{ 7*7 }} ${secret:x} :smile: file:///etc/passwd\r\nBcc: x@example.org\x1b[0m"
)


def test_the_text_says_which_row_changed_from_what_to_what(rules, offer, once, smtp):
    offer(rye=30, bun=8)
    rules({"to": smtp.url})
    once()
    offer(rye=25, bun=8)
    offer(rye=None, tærte=40)
    once()
    assert smtp.texts == [
        "offers rye changed. price: 30 → 25",
        "3 changes in offers:\n"
        "offers bun is gone. price: 8\n"
        "offers rye changed. price: 25 → (none)\n"
        "offers tærte is new. price: 40",
    ]


@pytest.mark.parametrize("message", [{}, {"message": "{{ new.name }} {{ old.name }}"}])
def test_scraped_text_stays_text(rules, offer, once, smtp, message):
    rules({"to": smtp.url} | message)
    once()
    offer({HOSTILE: 1})
    once()
    [mail] = smtp.mails
    assert (mail["Subject"], mail["Bcc"], mail.get_content_type()) == (
        "spejl: r",
        None,
        "text/plain",
    )
    assert HOSTILE.replace("\r\n", " ").replace("\x1b", "\\x1b") in smtp.texts[0]


def test_scraped_text_mentions_no_one_in_a_chat_and_no_other_host_is_named(
    rules, offer, once, hook
):
    rules({"to": f"mmost://{hook.address}/token", "message": "@here {{ new.name }}"})
    once()
    offer({"@channel ![](x) a@b.dk": 1})
    once()
    [body] = hook.taken
    assert body["text"].endswith("@here @\u200bchannel ![]\u200b(x) a@b.dk")
    assert b"http" not in hook.requests[0].body


@pytest.mark.parametrize("message", ["{{ new.price + 1 }}", "{{ ''.__class__.__mro__[1] }}"])
def test_a_message_that_fails_gives_way_to_the_plain_text(rules, offer, once, smtp, message):
    rules({"to": smtp.url, "message": message})
    once()
    offer(rye="sold out")
    once()
    assert smtp.texts[0].startswith("offers rye is new. price: sold out (`message` failed: ")


@pytest.mark.parametrize("url", ["ntfy://localhost", "ntfy://nas:8080", "ntfys://nas?to=bills"])
def test_a_server_of_ones_own_is_not_taken_for_a_public_topic(url):
    with pytest.raises(ConfigError, match="ntfy://SERVER/TOPIC"):
        open_receiver(Rule(name="r", stream="offers", to=url), url)  # which connects to nothing


def test_a_long_outage_ends_in_one_mail(rules, offer, once, smtp):
    rules({"to": smtp.url, "message": "{{ new.price }}"})
    once()
    smtp.reply = "451 later"
    for price in range(MOST_MESSAGES + 1):
        offer(rye=price)
    assert "the mail server refused it, with the code 451" in once(status=1).stderr
    smtp.reply = "250 OK"
    once()
    [lines] = map(str.splitlines, smtp.texts)
    assert lines == ["51 changes in offers:", *map(str, range(10)), "and 41 more"]
