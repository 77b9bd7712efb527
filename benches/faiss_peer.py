"""Prints the seconds of faiss's exact search: faiss_peer.py N D K.

It has a process of its own, so that it shares its threads with no other library.
"""

import os
import sys
import time

import faiss
import numpy as np

n, d, k = map(int, sys.argv[1:])
points = np.random.default_rng(0).uniform(-1, 1, (n, d)).astype(np.float32)
faiss.omp_set_num_threads(len(os.sched_getaffinity(0)))


def search() -> float:
    start = time.perf_counter()
    faiss.normalize_L2(points)
    index = faiss.IndexFlatIP(d)
    index.add(points)
    index.search(points, k + 1)
    return time.perf_counter() - start


print(min(search(), search()))
