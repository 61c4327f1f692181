"""Builds a MaxMind DB file in which an IPv4 address's first octet decides its country."""

from .year import COUNTRIES

# First octets start here so that the addresses are public, as in a real log.
FIRST_OCTET = 11

OCTETS = 256
NODES = OCTETS - 1
RECORD_BYTES = 3
SEPARATOR = bytes(16)
STRING, UINT16, UINT32, MAP, UINT64, ARRAY = 2, 5, 6, 7, 9, 11


def field(kind: int, size: int, payload: bytes) -> bytes:
    if kind <= MAP:
        return bytes([kind << 5 | size]) + payload
    return bytes([size, kind - MAP]) + payload


def string(text: str) -> bytes:
    return field(STRING, len(text), text.encode())


def small_number(kind: int, value: int) -> bytes:
    return field(kind, 1, bytes([value]))


def mapping(**entries: bytes) -> bytes:
    return field(MAP, len(entries), b"".join(string(key) + value for key, value in entries.items()))


def database() -> bytes:
    # A record that equals the number of nodes means that the address is unknown.
    leaves = [NODES] * OCTETS
    data = b""
    for octet, code in enumerate(COUNTRIES, FIRST_OCTET):
        leaves[octet] = NODES + len(SEPARATOR) + len(data)
        data += mapping(country=mapping(iso_code=string(code)))

    # The tree is full and laid out level by level, so its records list the other nodes in order, then the leaves.
    records = [*range(1, NODES), *leaves]
    tree = b"".join(record.to_bytes(RECORD_BYTES, "big") for record in records)
    metadata = mapping(
        node_count=small_number(UINT32, NODES),
        record_size=small_number(UINT16, 8 * RECORD_BYTES),
        ip_version=small_number(UINT16, 4),
        database_type=string("Benchmark-Country"),
        languages=field(ARRAY, 0, b""),
        description=mapping(),
        binary_format_major_version=small_number(UINT16, 2),
        binary_format_minor_version=small_number(UINT16, 0),
        build_epoch=small_number(UINT64, 1),
    )
    return tree + SEPARATOR + data + b"\xab\xcd\xefMaxMind.com" + metadata
