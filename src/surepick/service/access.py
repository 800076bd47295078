"""Who may ask: the API key, and the checks against other sites' pages."""

import ipaddress
import secrets
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import HTTPException

from surepick.messages import SurepickError

Headers = Mapping[bytes, bytes]


def check_exposure(host: str, api_key: str | None) -> None:
    if not (api_key or _is_loopback(host)):
        raise SurepickError(
            f"On the host {host!r}, other machines could read and erase people's ratings. "
            "Set an API key with SUREPICK_API_KEY or --api-key, or serve on 127.0.0.1."
        )
    if api_key and not all("!" <= letter <= "~" for letter in api_key):
        raise SurepickError(
            "The API key has spaces or letters that a header cannot carry. "
            "Use ASCII letters, digits and punctuation."
        )


def check_site(method: str, headers: Headers, has_key: bool) -> None:
    host = headers.get(b"host", b"")
    # Another site can point its own name at this machine, but it cannot know the key.
    if not (has_key or _names_this_machine(host)):
        raise HTTPException(
            403, "Without an API key, the service answers only as localhost. Start it with a key."
        )
    if method not in ("GET", "HEAD"):
        # Browsers set these and pages cannot. The first also holds behind a proxy.
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if site is not None:
            is_ours = site in (b"same-origin", b"none")
        else:
            is_ours = origin is None or origin.partition(b"://")[2] == host
        if not is_ours:
            raise HTTPException(403, "Another site's page may not send this. Call from a server.")


def check_key(headers: Headers, api_key: bytes) -> None:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    given = headers.get(b"x-api-key") or (token.strip() if scheme.lower() == b"bearer" else b"")
    if not secrets.compare_digest(given, api_key):
        raise HTTPException(
            401,
            "The API key is missing or wrong. Send it as 'Authorization: Bearer KEY'.",
            {"WWW-Authenticate": "Bearer"},
        )


@lru_cache(maxsize=64)
def _names_this_machine(host: bytes) -> bool:
    try:
        return _is_loopback(urlsplit(f"//{host.decode('latin-1')}").hostname or "")
    except ValueError:
        return False


def _is_loopback(name: str) -> bool:
    try:
        return name.lower() == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
