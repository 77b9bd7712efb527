"""What a user would run instead: PyTorch's CUDA libraries, and CuPy."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

torch.backends.cuda.matmul.allow_tf32 = False
SAMPLE_SECONDS = 0.5e-3
SCORES_AT_ONCE = 1 << 30


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_bytes: int | None = None


def uniform(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.rand(shape, device="cuda", dtype=dtype) * 2 - 1


def on_device(work: Callable[[], object]) -> Timed:
    """Median device time with resident inputs. Short work is batched, as kernelscope batches it."""

    def sample(runs: int) -> float:
        begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The GPU stalls while the host queues the batch, so launching is not counted.
        torch.cuda._sleep(2_000_000 + 100_000 * runs)
        begin.record()
        for _ in range(runs):
            work()
        end.record()
        torch.cuda.synchronize()
        return float(begin.elapsed_time(end)) / 1e3 / runs

    torch.cuda.reset_peak_memory_stats()
    sample(1)
    once = sample(1)
    runs = max(1, min(32, int(SAMPLE_SECONDS / once)))
    samples = [sample(runs) for _ in range(1 if once > 0.5 else 7)]
    return Timed(statistics.median(samples), torch.cuda.max_memory_allocated())


def on_host(work: Callable[[], object]) -> Timed:
    def sample() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return Timed(min(sample() for _ in range(2)))


def knn(n: int, d: int, k: int) -> Timed:
    points = uniform(n, d)

    def search() -> None:
        unit = functional.normalize(points)
        for block in unit.split(SCORES_AT_ONCE // n):
            (block @ unit.T).topk(k + 1)

    return on_device(search)


def vector(op: str, n: int) -> Timed:
    x, y, out = (uniform(n) for _ in range(3))
    operations: dict[str, Callable[[], object]] = {
        "saxpy": lambda: torch.add(y, x, alpha=2.5, out=out),
        "sum": x.sum,
        "scan": lambda: torch.cumsum(x, 0, out=out),
    }
    return on_device(operations[op])


def matmul(m: int, n: int, k: int, half: bool = False) -> Timed:
    dtype = torch.float16 if half else torch.float32
    a, b = uniform(m, k, dtype=dtype), uniform(k, n, dtype=dtype)
    return on_device(lambda: a @ b)


def fft(n: int, batch: int) -> tuple[Timed, float]:
    """The time, and the relative L2 error against f64."""
    signal = torch.view_as_complex(uniform(batch, n, 2))
    timed = on_device(lambda: torch.fft.fft(signal))
    exact = torch.fft.fft(signal.to(torch.complex128))
    return timed, float((torch.fft.fft(signal) - exact).norm() / exact.norm())


def resize(shape: tuple[int, int, int, int], size: tuple[int, int], mode: str) -> Timed:
    """In the faster of torch's two layouts."""
    n, height, width, channels = shape
    corners = None if mode == "nearest" else True

    def in_layout(layout: torch.memory_format) -> Timed:
        image = uniform(n, channels, height, width).contiguous(memory_format=layout)
        return on_device(lambda: functional.interpolate(image, size, mode=mode, align_corners=corners))

    return min(map(in_layout, (torch.contiguous_format, torch.channels_last)), key=lambda timed: timed.seconds)


def sparse_join(corpus: bytes, threshold: float) -> Timed:
    """cuSPARSE's product of the corpus with itself, in f32, only counting the matches."""
    from cupyx.scipy.sparse import csr_matrix
    from scipy.sparse import coo_matrix
    from sklearn.preprocessing import normalize

    words = np.frombuffer(corpus, "<u4")
    is_entry, lengths, at = np.ones(len(words), bool), [], 4
    is_entry[:at] = False
    while at < len(words):
        is_entry[at] = False
        lengths.append(int(words[at]))
        at += 1 + 2 * lengths[-1]
    dimensions, weights = words[is_entry].reshape(-1, 2).T.copy()
    rows = np.repeat(np.arange(len(lengths)), lengths)
    matrix = csr_matrix(normalize(coo_matrix((weights.view("<f4"), (rows, dimensions))).tocsr()))
    columns, blocks = matrix.T.tocsr(), [matrix[row : row + 8192] for row in range(0, len(lengths), 8192)]
    return on_host(lambda: [int(((block @ columns).data >= threshold).sum()) for block in blocks])


def release_memory() -> None:
    torch.cuda.empty_cache()


def machine() -> str:
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
