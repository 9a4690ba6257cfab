"""A forward proxy on loopback. It alone knows the hosts under example.com, each of which is another local fake."""

import asyncio
import ssl
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime, timedelta

from aiohttp import encode_basic_auth
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

USER, PASSWORD = "bot", "open@sesame"


class FakeProxy:
    def __init__(self, folder):
        self.url = ""
        self.certificate = folder / "example.pem"
        self.asked = []  # the host of each request
        self.passed_on = bytearray()  # all that was sent to the hosts
        self.refusal = None  # the status of every answer
        self._ports = {}
        self._tls = _tls_for_example_hosts(self.certificate)

    def publish(self, name, local_url, scheme="https"):
        """Returns the address at which a local fake is found through the proxy."""
        local, host = URL(local_url), f"{name}.example.com"
        self._ports[host] = local.port
        return local_url.replace(str(local.origin()), f"{scheme}://{host}")

    def environment(self):
        return {"https_proxy": self.url, "http_proxy": self.url, "no_proxy": "", "SSL_CERT_FILE": str(self.certificate)}

    async def serve(self, reader, writer):
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            method, target, _ = head.decode().split(" ", 2)
            host = URL(f"//{target}" if method == "CONNECT" else target).host
            self.asked.append(host)
            if status := self._refusal_of(head.decode(), host):
                writer.write(f"HTTP/1.1 {status} Refused\r\nContent-Length: 0\r\n\r\n".encode())
                return
            if method == "CONNECT":  # the fakes speak plain HTTP, so their TLS ends here
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await writer.start_tls(self._tls)
                head = b""
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._ports[host])
            far_writer.write(head)
            await asyncio.gather(_copy(reader, far_writer, self.passed_on), _copy(far_reader, writer, bytearray()))

    def _refusal_of(self, head, host):
        if f"Proxy-Authorization: {encode_basic_auth(USER, PASSWORD)}\r\n" not in head:
            return 407
        return self.refusal if host in self._ports else 502


async def _copy(reader, writer, record):
    with closing(writer):
        while data := await reader.read(65536):
            record += data
            writer.write(data)


def _tls_for_example_hosts(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=example.com")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("*.example.com")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


@asynccontextmanager
async def running_proxy(folder):
    proxy = FakeProxy(folder)
    with closing(await asyncio.start_server(proxy.serve, "127.0.0.1", 0)) as server:
        port = server.sockets[0].getsockname()[1]
        proxy.url = str(URL.build(scheme="http", user=USER, password=PASSWORD, host="127.0.0.1", port=port))
        yield proxy
