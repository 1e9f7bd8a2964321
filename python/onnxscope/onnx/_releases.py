"""The part of `helper` that says which release of ONNX brought which versions."""

# The releases, their IR version, and their newest opsets of ai.onnx, ai.onnx.ml and, once it came, ai.onnx.training.
_RELEASES = {
    "1.0": (3, 1, 1),
    "1.1": (3, 5, 1),
    "1.1.2": (3, 6, 1),
    "1.2": (3, 7, 1),
    "1.3": (3, 8, 1),
    "1.4.1": (4, 9, 1),
    "1.5.0": (5, 10, 1),
    "1.6.0": (6, 11, 2),
    "1.7.0": (7, 12, 2, 1),
    "1.8.0 1.8.1": (7, 13, 2, 1),
    "1.9.0": (7, 14, 2, 1),
    "1.10.0 1.10.1 1.10.2": (8, 15, 2, 1),
    "1.11.0": (8, 16, 3, 1),
    "1.12.0": (8, 17, 3, 1),
    "1.13.0 1.13.1": (8, 18, 3, 1),
    "1.14.0 1.14.1": (9, 19, 3, 1),
    "1.15.0": (9, 20, 4, 1),
    "1.16.0 1.16.1 1.16.2": (10, 21, 5, 1),
    "1.17.0": (10, 22, 5, 1),
    "1.18.0": (11, 23, 5, 1),
    "1.19.0 1.19.1": (12, 24, 5, 1),
    "1.20.0 1.20.1": (13, 25, 5, 1),
    "1.21.0": (13, 26, 5, 1),
    "1.22.0": (13, 27, 5, 1),
    "1.23.0 1.23.1 1.23.2": (14, 28, 5, 1),
    "1.24.0": (14, 29, 5, 1),
}
_DOMAINS = (("ai.onnx", "ai.onnx.preview"), ("ai.onnx.ml",), ("ai.onnx.training", "ai.onnx.preview.training"))

VERSION_TABLE = [(release, *versions) for releases, versions in _RELEASES.items() for release in releases.split()]

# The oldest IR version of each domain and opset. Going from the newest release, the oldest has the last word.
OP_SET_ID_VERSION_MAP = {
    (domain, opset): ir_version
    for ir_version, *opsets in reversed(_RELEASES.values())
    for domains, opset in zip(_DOMAINS, opsets, strict=False)
    for domain in domains
}
