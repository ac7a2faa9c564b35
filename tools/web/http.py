"""HTTP with a deadline, a size limit, checked redirects and errors that a model can act on."""

import os
import ssl
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import httpx
from langchain_core.tools import ToolException
from pydantic import BaseModel, ValidationError

from reactgraph.tools.web.proxies import proxy_for

CONNECT_TIMEOUT = 4
MAX_REDIRECTS = 10
_MAX_API_BYTES = 5_000_000
_MAX_RETRY_WAIT = 5

Shape = TypeVar("Shape", bound=BaseModel)
# Gives the only addresses at which a host may be reached, or None for no restriction.
Resolver = Callable[[str], list[str] | None]


@dataclass(frozen=True)
class Reply:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    charset: str | None
    body: bytes

    def parse(self, shape: type[Shape]) -> Shape:
        try:
            return shape.model_validate_json(self.body)
        except ValidationError as error:
            raise ToolException(
                f"{self.url.host} sent an unexpected reply (HTTP {self.status}). "
                "Use another source."
            ) from error

    def raise_for_status(self, reason: str = "") -> None:
        if httpx.codes.is_success(self.status):
            return
        if self.status == 429:
            wait = self.headers.get("retry-after", "")
            when = f"in {wait[:9]} s" if wait.isdecimal() else "later"
            advice = f"Too many requests: try again {when}, or use another source."
        elif self.status >= 500:
            advice = "The service is failing: try again later, or use another source."
        elif self.status in (401, 403):
            advice = "Access is refused: use another source."
        else:
            advice = "Check the arguments, or use another source."
        detail = f": {reason[:300].rstrip('.')}" if reason else ""
        raise ToolException(f"{self.url.host} answered HTTP {self.status}{detail}. {advice}")


class Session:
    """The requests of one tool call. They share one deadline, and their cookies."""

    def __init__(self, user_agent: str, timeout: float) -> None:
        self._deadline = time.monotonic() + timeout
        self._headers = {"User-Agent": user_agent, "Accept": "*/*", "Accept-Encoding": "gzip"}
        self._clients: list[httpx.Client] = []
        self._cookies = httpx.Cookies()

    def time_left(self) -> float:
        """Seconds until the deadline. Raises TimeoutError once it has passed."""
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def close(self) -> None:
        """Hang up, which also ends a request that another thread is still reading."""
        for client in self._clients:
            client.close()

    def call(self, url: str, params: Mapping[str, str | float] | None = None) -> Reply:
        """Ask an API, and ask once more if it wants a short wait."""
        target = parse_url(url).copy_merge_params(params or {})
        reply = self.get(target, _MAX_API_BYTES)
        wait = reply.headers.get("retry-after", "")
        can_wait = wait.isdecimal() and float(wait) <= min(_MAX_RETRY_WAIT, self.time_left() / 2)
        if reply.status in (429, 503) and can_wait:
            time.sleep(float(wait))
            return self.get(target, _MAX_API_BYTES)
        return reply

    def get(self, url: httpx.URL, max_bytes: int, resolve: Resolver = lambda host: None) -> Reply:
        """Download `url`. Every hop of a redirect goes through `resolve`."""
        try:
            for _ in range(MAX_REDIRECTS + 1):
                with closing(self._open(url, resolve(url.raw_host.decode()))) as response:
                    if not response.has_redirect_location:
                        body = self._read(response, max_bytes)
                        charset = response.charset_encoding
                        return Reply(url, response.status_code, response.headers, charset, body)
                url = parse_url(str(url.join(response.headers["location"])))
        except (TimeoutError, httpx.ReadTimeout) as error:
            raise TimeoutError from error
        except (OSError, httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise ToolException(
                f"Cannot reach {url.host} ({error}). The address may be wrong or the network "
                "down. Do not repeat this call: use another source, or tell the user."
            ) from error
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, zlib.error) as error:
            raise ToolException(
                f"The request to {url.host} failed ({str(error)[:200]}). Use another source."
            ) from error
        raise ToolException(f"{url.host} redirects too many times. Use another source.")

    def _open(self, url: httpx.URL, addresses: list[str] | None) -> httpx.Response:
        # A proxy would resolve the name again, so checked addresses are reached directly.
        tls = _tls_context(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))
        proxy = proxy_for(url) if addresses is None else None
        client = httpx.Client(verify=tls, proxy=proxy, trust_env=False, headers=self._headers)
        self._clients.append(client)
        # Cookies belong to the host's name, whatever address it is reached at.
        named = httpx.Request("GET", url, cookies=self._cookies)

        def send(target: httpx.URL) -> httpx.Response:
            seconds = self.time_left()
            request = client.build_request(
                "GET",
                target,
                headers=named.headers,
                timeout=httpx.Timeout(seconds, connect=min(seconds, CONNECT_TIMEOUT)),
                # The certificate must be valid for the name, not for the address.
                extensions={"sni_hostname": url.raw_host.decode()} if addresses else None,
            )
            response = client.send(request, stream=True)
            response.request = named
            self._cookies.extract_cookies(response)
            return response

        if addresses is None:
            return send(url)
        # The last address is of the other family when there are two.
        first, last = addresses[0], addresses[-1]
        try:
            return send(url.copy_with(host=first))
        except (httpx.ConnectError, httpx.ConnectTimeout):
            if first == last:
                raise
            return send(url.copy_with(host=last))

    def _read(self, response: httpx.Response, max_bytes: int) -> bytes:
        too_large = ToolException(
            f"The reply is over the limit of {max_bytes:,} bytes. Use a smaller source."
        )
        length = response.headers.get("content-length", "")
        if length.isdecimal() and int(length) > max_bytes:
            raise too_large
        encoding = response.headers.get("content-encoding", "").lower()
        if encoding in ("br", "zstd"):
            raise httpx.DecodingError(f"unrequested {encoding} compression")
        # httpx would inflate each chunk whole, however large it grows.
        compressed = encoding in ("gzip", "x-gzip", "deflate")
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = bytearray()
        for chunk in response.iter_raw():
            self.time_left()
            body += inflater.decompress(chunk, max_bytes + 1 - len(body)) if compressed else chunk
            if max(len(body), response.num_bytes_downloaded) > max_bytes:
                raise too_large
        if compressed and body and not inflater.eof:
            raise httpx.DecodingError("the reply was cut short")
        return bytes(body)


def parse_url(text: str) -> httpx.URL:
    """Accept a complete http(s) URL and nothing else."""
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise ToolException(
        f"{text[:200]!r} is not an http(s) URL. Give one such as https://example.com/page."
    )


@cache
def _tls_context(cert_file: str | None, cert_dir: str | None) -> ssl.SSLContext:
    """Loading the certificates is slow, so it is done once."""
    if cert_file or cert_dir:
        return ssl.create_default_context(cafile=cert_file or None, capath=cert_dir or None)
    return httpx.create_ssl_context()
