"""Einsum, determinants and Fourier transforms against NumPy."""

import numpy as np
import pytest

from contraction_support import check_node, floats, levels, run_node
from onnxscope import Error


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 17, 8), (2, 3, 19, 8)]),
        ("bqhk,bkhd->bqhd", [(2, 5, 3, 7), (2, 7, 3, 4)]),
        ("ij,jk,kl", [(3, 4), (4, 5), (5, 6)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iij,jkm->ki", [(3, 3, 4), (4, 2, 5)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
        ("i,j->ji", [(3,), (4,)]),
        ("bA", [(2, 3)]),
        ("ii", [(4, 4)]),
        ("ij,jk", [(3, 0), (0, 2)]),
        (" , i -> i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes, dtype):
    rng = np.random.default_rng(0)
    operands = [floats(rng, *shape).astype(dtype) for shape in shapes]
    actual, expected = run_node("Einsum", *operands, equation=equation), np.einsum(equation, *operands)
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=1e-5, strict=True)


@pytest.mark.parametrize("equation", ["ij", "ij,jk,kl", "ij,ik->jkx", "ij,ik->jj", "i1,ik", "ijk,ik", "ij,jk", "ii,ik"])
def test_wrong_equations_are_errors(equation):
    with pytest.raises(Error, match="Einsum"):
        run_node("Einsum", np.ones((2, 3), np.float32), np.ones((2, 4), np.float32), equation=equation)


def test_determinants_and_distances():
    x = floats(np.random.default_rng(0), 3, 6, 6)
    x[1, :, 0] = 0
    np.testing.assert_allclose(run_node("Det", x), np.linalg.det(x), rtol=1e-5)
    check_node("com.microsoft.CDist", x[0], x[2, :4], metric="euclidean")


def parts(spectrum):
    return np.stack([spectrum.real, spectrum.imag], axis=-1)


@pytest.mark.parametrize("length", [1, 2, 7, 16, 20, 97])
def test_dft_pads_and_cuts(length):
    x = floats(np.random.default_rng(0), 2, 18, 3, 2).astype(np.float64)
    signal, n = x[..., 0] + 1j * x[..., 1], np.int64(length)
    for given, options, expected in [
        (x, {}, parts(np.fft.fft(signal, length, 1))),
        (x, {"inverse": 1}, parts(np.fft.ifft(signal, length, 1))),
        (x[..., :1].copy(), {"onesided": 1}, parts(np.fft.rfft(signal.real, length, 1))),
        (x, {"inverse": 1, "onesided": 1}, np.fft.irfft(signal, length, 1)[..., None]),
    ]:
        np.testing.assert_allclose(run_node("DFT", given, n, np.int64(1), **options), expected, atol=1e-12, strict=True)


def test_stft_takes_a_signal_without_its_last_axis():
    rng = np.random.default_rng(0)
    signal, window = floats(rng, 2, 103), floats(rng, 20)
    frames = np.lib.stride_tricks.sliding_window_view(signal, 20, axis=1)[:, ::5]
    np.testing.assert_allclose(
        run_node("STFT", signal, np.int64(5), window), parts(np.fft.rfft(frames * window)), atol=1e-5
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("equation", ["ij,jk->ik", "ij,kj->", "ii,ij->j"])
def test_einsum_of_integers_is_exact_and_wraps_around(dtype, equation):
    a, b = levels(np.random.default_rng(0), dtype, 2, 5, 5)
    np.testing.assert_array_equal(
        run_node("Einsum", a, b, fed=2, equation=equation), np.einsum(equation, a, b), strict=True
    )
