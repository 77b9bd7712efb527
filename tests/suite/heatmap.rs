//! Tests of heatmap.
