//! The knn workload.
