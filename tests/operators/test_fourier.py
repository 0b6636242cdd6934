"""Fourier transforms in compiled code."""

import numpy as np
import pytest
import torch

import verglas
from tests.operators.compiled import assert_compiles, function_of
from tests.support import load


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


ALL_KINDS = function_of(
    "z = torch.complex(x, x.flip(-1)); torch.fft.rfft(x), torch.fft.fft(z, norm='forward'),"
    " torch.fft.ifft(z, norm='ortho'), torch.fft.irfft(z, x.size(-1))"
)


def assert_accurate(model, x):
    """In the mean, as a transform's error is measured."""
    for got, want in zip(model(x.numpy()), ALL_KINDS(x.double()), strict=True):
        error = np.linalg.norm(got - want.numpy()) / np.linalg.norm(want.numpy())
        assert error < 6 * torch.finfo(x.dtype).eps


@pytest.mark.parametrize("length", [1, 2, 15, 127, 131, 400, 512, 2 * 1009, 2048, 44100])
def test_every_length_is_accurate(length):
    model = verglas.compile(load(ALL_KINDS), threads=1, require_full_compilation=True)
    assert_accurate(model, noise(3, length))
    if length in (15, 131, 400):
        assert_accurate(model, noise(3, length, dtype=torch.float64))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_length_that_varies_compiles_once(dtype):
    model = verglas.compile(load(ALL_KINDS), threads=1, require_full_compilation=True)
    for length in (20, 33, 1, 2, 3, 8, 9, 64, 65, 1009, 16000):
        assert_accurate(model, noise(2, length, dtype=dtype))
    assert len(model.kernels()) == 2


@pytest.mark.parametrize(
    "expression",
    [
        "torch.fft.fft(x, 12, 1), torch.fft.ihfft(x), torch.fft.hfft(x, 7, norm='ortho')",
        "torch.fft.irfft2(torch.fft.rfft2(x, [5, 8]) * 2)",
        "torch.fft.ifftn(x, [4, 6], [1, 2]), torch.fft.fftshift(torch.fft.fft(x), [2])",
        "torch.fft.irfft(torch.fft.rfft(x, 2 * x.size(0), 0).abs().pow(2), dim=0)",
    ],
)
def test_axes_are_cut_padded_and_moved(expression):
    calls = [(noise(rows, 6, 9),) for rows in (3, 4, 1, 7)]
    assert_compiles(function_of(expression), calls, 1e-4, versions=2)


pytestmark = pytest.mark.filterwarnings("ignore:stft with|The length of signal:UserWarning")
WINDOW = "w = torch.hann_window(48); "


@pytest.mark.parametrize(
    "expression",
    [
        "torch.stft(x, 64, 16, 48, w, return_complex=True)",
        "torch.stft(x, 60, 25, 48, w, False, 'reflect', True, False, False)",
        "torch.istft(torch.stft(x, 64, 10, 48, w, return_complex=True) * 2, 64, 10, 48, w)",
        "z = torch.stft(x, 48, 12, 48, w, return_complex=True);"
        " torch.istft(torch.polar(z.abs().sqrt(), z.angle()), 48, 12, 48, w, length=x.size(1))",
        "z = torch.stft(x * 1j, 48, 12, 48, w, return_complex=True);"
        " torch.istft(z, 48, 12, 48, w, length=200, return_complex=True)[:, :60]",
    ],
)
def test_any_number_of_frames_compiles_once(expression):
    calls = [(noise(*shape),) for shape in [(2, 300), (3, 177), (1, 64), (2, 1000), (2, 20)]]
    assert_compiles(function_of(WINDOW + expression), calls, 1e-4, versions=2)


@pytest.mark.parametrize(
    "expression",
    [
        "z.abs().pow(2).transpose(1, 2) @ bank",
        "(z.real * 2 + z.imag).transpose(1, 2) @ bank, z.imag",
        "(z.abs() * bank[:, :1]).transpose(1, 2) @ bank",
        "z.abs().flip(1).transpose(1, 2) @ bank",
        "(z.abs() * 0).log().transpose(1, 2) @ (bank.abs() + 1)",
    ],
)
def test_a_filter_bank_gets_the_bins_that_it_should(expression):
    bank = "bank = torch.arange(201. * 5).sin().reshape(201, 5); "
    spectrum = "z = torch.stft(x, 400, 160, 400, torch.hann_window(400), return_complex=True); "
    calls = [(noise(2, length),) for length in (900, 400, 3000)]
    assert_compiles(function_of(bank + spectrum + expression), calls, 1e-3, versions=2)


def test_windows_that_leave_gaps_raise():
    function = function_of(WINDOW + "torch.istft(torch.complex(x, x), 48, 48, 48, w)")
    model = verglas.compile(load(function), require_full_compilation=True)
    with pytest.raises(verglas.ProgramError, match="overlap"):
        model(noise(25, 4).numpy())
