//! Sorts a column's values, each with the kind of its row.

/// The bits of a float, changed so that they order as it does. NaN goes to either end.
pub trait Key: Copy + Ord + Default + Into<u64> + Send + Sync {
    fn value(self) -> f64;
}

#[inline]
pub fn key_of_f32(value: f32) -> u32 {
    let bits = value.to_bits();
    bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31)
}

#[inline]
pub fn key_of_f64(value: f64) -> u64 {
    let bits = value.to_bits();
    bits ^ ((bits.cast_signed() >> 63).cast_unsigned() | 1 << 63)
}

impl Key for u32 {
    #[inline]
    fn value(self) -> f64 {
        f32::from_bits(self ^ ((!self.cast_signed() >> 31).cast_unsigned() | 1 << 31)).into()
    }
}

impl Key for u64 {
    #[inline]
    fn value(self) -> f64 {
        f64::from_bits(self ^ ((!self.cast_signed() >> 63).cast_unsigned() | 1 << 63))
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Entry<K: Key> {
    pub key: K,
    pub kind: u32,
}

impl<K: Key> Entry<K> {
    pub fn bits(self) -> u64 {
        { self.key }.into()
    }

    pub fn value(self) -> f64 {
        { self.key }.value()
    }
}

const DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << DIGIT_BITS;
/// Below this, clearing the counts of a radix sort costs more than comparing does.
const FEWEST_FOR_RADIX: usize = 400;

/// Two radix passes order the leading bits in which the keys differ. Comparisons do the rest.
pub fn sort<K: Key>(entries: &mut [Entry<K>], spare: &mut Vec<Entry<K>>) {
    if entries.len() < FEWEST_FOR_RADIX {
        return entries.sort_unstable_by_key(|entry| entry.key);
    }
    let keys = entries.iter().map(|entry| entry.key);
    let (low, high) = keys.fold((entries[0].key, entries[0].key), |(low, high), key| {
        (low.min(key), high.max(key))
    });
    let (low, high): (u64, u64) = (low.into(), high.into());
    let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(2 * DIGIT_BITS);
    let prefix = |entry: Entry<K>| ((entry.bits() - low) >> shift) as usize;
    let minor = |entry| prefix(entry) % DIGITS;
    let major = |entry| (prefix(entry) >> DIGIT_BITS) % DIGITS;

    let (mut minors, mut majors) = ([0; DIGITS], [0; DIGITS]);
    for &entry in &*entries {
        minors[minor(entry)] += 1;
        majors[major(entry)] += 1;
    }
    if spare.len() < entries.len() {
        spare.resize(entries.len(), Entry::default());
    }
    let spare = &mut spare[..entries.len()];
    scatter(entries, spare, &mut minors, minor);
    scatter(spare, entries, &mut majors, major);

    let mut rest = entries;
    while let Some(at) = rest
        .windows(2)
        .position(|two| two[0].bits() > two[1].bits())
    {
        let shared = prefix(rest[at]);
        let in_run = |entry: &&Entry<K>| prefix(**entry) == shared;
        let start = at - rest[..at].iter().rev().take_while(in_run).count();
        let end = at + rest[at..].iter().take_while(in_run).count();
        rest[start..end].sort_unstable_by_key(|entry| entry.key);
        rest = &mut rest[end..];
    }
}

fn scatter<T: Copy>(from: &[T], to: &mut [T], counts: &mut [u32; DIGITS], by: impl Fn(T) -> usize) {
    let mut total = 0;
    for count in counts.iter_mut() {
        total += std::mem::replace(count, total);
    }
    for &item in from {
        let next = &mut counts[by(item)];
        to[*next as usize] = item;
        *next += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_any_spread_come_out_in_order() {
        for (length, spread) in [(50, 1.0), (5000, 1e-12), (5000, 1e300)] {
            let wave = |index: u32| 1.0 + spread * f64::from(index % 1700).sin();
            let mut values: Vec<f64> = (0..length).map(wave).chain([-3.5, 1e9]).collect();
            let entry = |&value| Entry {
                key: key_of_f64(value),
                kind: 0,
            };
            let mut entries: Vec<_> = values.iter().map(entry).collect();
            sort(&mut entries, &mut Vec::new());
            values.sort_by(f64::total_cmp);
            assert!(entries.iter().map(|entry| entry.value()).eq(values));
        }
    }
}
