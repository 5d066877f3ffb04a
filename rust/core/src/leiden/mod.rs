//! Leiden communities of a nearest-neighbour graph.

pub mod communities;
pub mod graph;
pub mod neighbours;
mod tree;
