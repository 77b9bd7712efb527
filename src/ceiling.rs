//! The most that an adapter was measured to do, and each case's share of it.
