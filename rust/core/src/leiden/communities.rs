//! The Leiden algorithm for modularity (Traag, Waltman and van Eck, Scientific Reports 2019), with
//! a greedy refinement.
//!
//! The crate leiden-rs reaches the same modularity, but takes over twice as long, and cannot be
//! interrupted.

use rand::seq::SliceRandom;

use super::graph::{Edge, Graph};
use crate::parallel::{Cancelled, Context};
use crate::rng::{Stream, stream};

/// A move must gain this share of the node's degree, so that rounding cannot make a cycle.
const LEAST_GAIN: f64 = 1e-9;

/// The weight of some edges, summed by the label at their far end.
struct Tally {
    weights: Vec<f64>,
    /// The label of each edge. To list only the distinct ones would cost more than it saves.
    labels: Vec<u32>,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, edges: &[Edge], labels: &[u32]) {
        // In a loop of their own, these scattered reads overlap.
        let first = self.labels.len();
        (self.labels).extend(edges.iter().map(|edge| labels[edge.to as usize]));
        let weights = &mut self.weights[..];
        for (edge, &label) in edges.iter().zip(&self.labels[first..]) {
            weights[label as usize] += f64::from(edge.weight);
        }
    }

    /// Each edge's label, with the weight of all edges to that label.
    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        (self.labels.iter()).map(|&label| (label as usize, self.weights[label as usize]))
    }

    #[inline(always)]
    fn clear(&mut self) {
        let weights = &mut self.weights[..];
        (self.labels.drain(..)).for_each(|label| weights[label as usize] = 0.0);
    }
}

struct Search<'a> {
    /// The resolution over the sum of all degrees: times two degrees, the weight due to chance.
    chance: f64,
    tally: Tally,
    stream: Stream,
    context: &'a Context,
}

/// Each node's community, numbered from 0, after `n_iterations` of which each starts from the last.
pub fn find(
    graph: &Graph,
    resolution: f64,
    n_iterations: usize,
    seed: u64,
    context: &Context,
) -> Result<Vec<u32>, Cancelled> {
    let n = graph.degrees.len();
    let mut search = Search {
        chance: resolution / graph.degrees.iter().sum::<f64>(),
        tally: Tally {
            weights: vec![0.0; n],
            labels: Vec::new(),
        },
        stream: stream(seed, 0),
        context,
    };
    let mut labels: Vec<u32> = (0..n as u32).collect();
    for _ in 0..n_iterations {
        search.improve(graph, &mut labels)?;
    }
    Ok(labels)
}

impl Search<'_> {
    fn improve(&mut self, graph: &Graph, labels: &mut [u32]) -> Result<(), Cancelled> {
        self.move_nodes(graph, labels)?;
        if renumber(labels) == labels.len() {
            return Ok(());
        }
        let mut parts = self.refine(graph, labels)?;
        let mut n_parts = renumber(&mut parts);
        if n_parts == labels.len() {
            parts.copy_from_slice(labels);
            n_parts = renumber(&mut parts);
        }
        let mut of_parts = vec![0; n_parts];
        for (&part, &label) in parts.iter().zip(&*labels) {
            of_parts[part as usize] = label;
        }
        let merged = self.merge(graph, &parts, n_parts)?;
        self.improve(&merged, &mut of_parts)?;
        for (label, &part) in labels.iter_mut().zip(&parts) {
            *label = of_parts[part as usize];
        }
        Ok(())
    }

    fn shuffled(&mut self, n: usize) -> Vec<u32> {
        let mut nodes: Vec<u32> = (0..n as u32).collect();
        nodes.shuffle(&mut self.stream);
        nodes
    }

    /// Moves each node to its best community, and then looks again at the neighbours that it left.
    fn move_nodes(&mut self, graph: &Graph, labels: &mut [u32]) -> Result<(), Cancelled> {
        let n = labels.len();
        let (mut totals, mut sizes) = (totals(graph, labels), vec![0u32; n]);
        labels.iter().for_each(|&label| sizes[label as usize] += 1);
        let mut unused: Vec<usize> = (0..n).filter(|&label| sizes[label] == 0).collect();
        let (mut due, mut is_due, mut next) = (self.shuffled(n), vec![true; n], Vec::new());
        while !due.is_empty() {
            next.resize(n + 1, 0);
            let mut n_next = 0;
            for (place, &node) in due.iter().enumerate() {
                self.context.check()?;
                graph.foresee(&due, place);
                let node = node as usize;
                let (edges, degree) = (graph.edges_of(node), graph.degrees[node]);
                let (own, chance) = (labels[node] as usize, self.chance * degree);
                is_due[node] = false;
                let inside = weight_to(edges, labels, own as u32);
                let staying = inside - chance * (totals[own] - degree);
                // All its other edges together would not draw it away.
                if staying >= degree - inside {
                    continue;
                }
                self.tally.add(edges, labels);
                let (mut best, mut gain) = (own, staying + LEAST_GAIN * degree);
                if let Some(&empty) = unused.last().filter(|_| gain < 0.0 && sizes[own] > 1) {
                    (best, gain) = (empty, 0.0);
                }
                for (label, weight) in self.tally.iter() {
                    let joining = weight - chance * totals[label];
                    best = std::hint::select_unpredictable(joining > gain, label, best);
                    gain = if joining > gain { joining } else { gain };
                }
                self.tally.clear();
                if best == own {
                    continue;
                }
                if sizes[best] == 0 {
                    unused.pop();
                }
                labels[node] = best as u32;
                (totals[own], totals[best]) = (totals[own] - degree, totals[best] + degree);
                (sizes[own], sizes[best]) = (sizes[own] - 1, sizes[best] + 1);
                if sizes[own] == 0 {
                    unused.push(own);
                }
                for edge in edges {
                    let other = edge.to as usize;
                    let stirred = !is_due[other] & (labels[other] != best as u32);
                    is_due[other] |= stirred;
                    next[n_next] = edge.to;
                    n_next += usize::from(stirred);
                }
            }
            next.truncate(n_next);
            std::mem::swap(&mut due, &mut next);
        }
        Ok(())
    }

    /// Cuts each community into parts that are well connected, by merging lone nodes into them.
    fn refine(&mut self, graph: &Graph, labels: &[u32]) -> Result<Vec<u32>, Cancelled> {
        let n = labels.len();
        let whole = totals(graph, labels);
        let mut parts: Vec<u32> = (0..n as u32).collect();
        let (mut totals, mut is_alone) = (graph.degrees.clone(), vec![true; n]);
        // The weight between each part and the rest of its community.
        let mut outward = Vec::with_capacity(n);
        for (node, &own) in labels.iter().enumerate() {
            self.context.check()?;
            outward.push(weight_to(graph.edges_of(node), labels, own));
        }
        let order = self.shuffled(n);
        for (place, &node) in order.iter().enumerate() {
            self.context.check()?;
            graph.foresee(&order, place);
            let node = node as usize;
            let (own, degree, chance) = (labels[node], graph.degrees[node], self.chance);
            let is_well_connected = |part: usize| {
                outward[part] >= chance * totals[part] * (whole[own as usize] - totals[part])
            };
            if !is_alone[node] || !is_well_connected(node) {
                continue;
            }
            self.tally.add(graph.edges_of(node), &parts);
            let (mut best, mut gain, mut link) = (node, 0.0, 0.0);
            // A part bears the number of a node that is in it.
            for (part, weight) in self.tally.iter() {
                let joining = weight - chance * degree * totals[part];
                if joining > gain && labels[part] == own && is_well_connected(part) {
                    (best, gain, link) = (part, joining, weight);
                }
            }
            self.tally.clear();
            if best != node {
                (parts[node], is_alone[best]) = (best as u32, false);
                totals[best] += degree;
                outward[best] += outward[node] - 2.0 * link;
            }
        }
        Ok(parts)
    }

    /// The graph with one node for each part.
    fn merge(&mut self, graph: &Graph, parts: &[u32], n_parts: usize) -> Result<Graph, Cancelled> {
        let mut ends = vec![0; n_parts + 1];
        parts.iter().for_each(|&part| ends[part as usize + 1] += 1);
        (0..n_parts).for_each(|part| ends[part + 1] += ends[part]);
        let mut nodes = vec![0; parts.len()];
        for (node, &part) in (0..).zip(parts) {
            nodes[ends[part as usize]] = node;
            ends[part as usize] += 1;
        }
        let mut merged = Graph {
            starts: vec![0],
            edges: Vec::with_capacity(graph.edges.len()),
            degrees: totals(graph, parts),
        };
        merged.degrees.truncate(n_parts);
        let mut place = 0;
        for (own, &end) in ends[..n_parts].iter().enumerate() {
            self.context.check()?;
            while place < end {
                graph.foresee(&nodes, place);
                self.tally.add(graph.edges_of(nodes[place] as usize), parts);
                place += 1;
            }
            let (weights, first) = (&mut self.tally.weights[..], merged.edges.len());
            weights[own] = 0.0;
            merged
                .edges
                .extend(self.tally.labels.drain(..).map(|to| Edge {
                    to,
                    weight: std::mem::take(&mut weights[to as usize]) as f32,
                }));
            // Only the first edge to each part got its weight.
            let mut end = first;
            for place in first..merged.edges.len() {
                let edge = merged.edges[place];
                merged.edges[end] = edge;
                end += usize::from(edge.weight > 0.0);
            }
            merged.edges.truncate(end);
            merged.starts.push(merged.edges.len());
        }
        Ok(merged)
    }
}

/// The weight of the edges whose far end has this label.
#[inline(never)]
fn weight_to(edges: &[Edge], labels: &[u32], label: u32) -> f64 {
    // If the compiler saw a choice here, it would make a branch that the CPU cannot foresee.
    let every_bit = std::hint::black_box(u32::MAX);
    let weight = |edge: &Edge| {
        let differs = u32::from(labels[edge.to as usize] != label);
        f32::from_bits(edge.weight.to_bits() & differs.wrapping_add(every_bit))
    };
    edges.iter().map(|edge| f64::from(weight(edge))).sum()
}

/// The sum of the degrees under each label.
fn totals(graph: &Graph, labels: &[u32]) -> Vec<f64> {
    let mut totals = vec![0.0; labels.len()];
    for (&label, degree) in labels.iter().zip(&graph.degrees) {
        totals[label as usize] += degree;
    }
    totals
}

/// Numbers the labels in the order in which they occur, and counts them.
fn renumber(labels: &mut [u32]) -> usize {
    let (mut numbers, mut count) = (vec![None; labels.len()], 0);
    for label in labels {
        *label = *numbers[*label as usize].get_or_insert_with(|| {
            count += 1;
            count - 1
        });
    }
    count as usize
}
