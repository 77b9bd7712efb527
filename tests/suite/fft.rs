//! The fft workload.
