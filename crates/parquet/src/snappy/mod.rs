//! Snappy, on which most of a rewrite's time is spent.
//!
//! A stream is its length, then elements: literals, and matches that repeat earlier output.

mod compress;
mod decompress;
mod element;
mod numbers;
mod reuse;

pub use compress::compress;
pub use decompress::{Decoded, decompress};
pub use numbers::{Number, compress_numbers};
pub use reuse::{Run, recompress};

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::thrift::get_varint;

    fn first_bytes(packed: &[u8], size: usize, wanted: usize) -> Option<Vec<u8>> {
        Some(decompress(&packed.to_vec().into(), size, wanted)?.0)
    }

    fn decoded(packed: &[u8], size: usize) -> Decoded {
        let (_, decoded) = decompress(&packed.to_vec().into(), size, size).unwrap();
        let decoded = decoded.unwrap();
        assert_stretches_are_true(&decoded);
        decoded
    }

    /// Reuse copies a stretch unseen on their word.
    fn assert_stretches_are_true(Decoded { packed, stretches }: &Decoded) {
        let (mut read, mut written) = (get_varint(packed).unwrap().1, 0);
        for stretch in stretches {
            while read < stretch.read {
                let element = element::Element::parse(&packed[read..]).unwrap();
                if let Some(distance) = element.distance {
                    assert!(stretch.first_source <= written - distance);
                }
                (read, written) = (read + element.size, written + element.len);
            }
            assert_eq!((stretch.read, stretch.written), (read, written));
        }
        assert_eq!(read, packed.len());
    }

    /// Noise, runs and repeats, near and far.
    fn sample(rng: &mut Rng) -> Vec<u8> {
        let (len, mut bytes) = (rng.choice([0, 50, 3000, 150_000]).unwrap(), vec![0]);
        let noise = rng.choice([3, 70, 5000]).unwrap();
        while bytes.len() < len {
            bytes.extend((0..rng.usize(..noise)).map(|_| rng.u8(..)));
            let distance = rng.usize(1..=bytes.len().min(1 << rng.clone().u32(..18)));
            (0..rng.usize(..90)).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
        }
        bytes
    }

    #[test]
    fn both_ways_agree_with_the_reference() {
        for seed in 0..40 {
            let rng = &mut Rng::with_seed(seed);
            let (plain, mut reference) = (sample(rng), snap::raw::Decoder::new());
            let (head, tail) = plain.split_at(rng.usize(..plain.len()));
            let packed = compress(&[head, tail]).unwrap();
            assert_eq!(reference.decompress_vec(&packed).unwrap(), plain);
            assert_eq!(
                first_bytes(&packed, plain.len(), usize::MAX).unwrap(),
                plain
            );
            let wanted = rng.usize(..plain.len());
            assert_eq!(
                first_bytes(&packed, plain.len(), wanted).unwrap(),
                plain[..wanted]
            );
            for _ in 0..10 {
                let (mut damaged, at) = (packed.clone(), rng.usize(..packed.len()));
                damaged[at] = rng.u8(..);
                let expected = reference
                    .decompress_vec(&damaged)
                    .ok()
                    .filter(|bytes| bytes.len() == plain.len());
                assert_eq!(
                    first_bytes(&damaged, plain.len(), usize::MAX),
                    expected,
                    "seed {seed}"
                );
            }
        }
    }

    /// Bytes with about so many stretches replaced, and the runs between those.
    fn edited(rng: &mut Rng, old: &[u8], edits: usize) -> (Vec<u8>, Vec<Run>) {
        let (mut new, mut runs, mut at) = (Vec::new(), Vec::new(), 0);
        while at < old.len() {
            let inserted = rng.choice([0, 0, 1, 8, 300]).unwrap();
            new.extend((0..inserted).map(|_| rng.u8(..4)));
            let len = rng.usize(1..=2 * old.len() / edits + 1).min(old.len() - at);
            runs.push(Run {
                old: at,
                new: new.len(),
                len,
            });
            new.extend_from_slice(&old[at..][..len]);
            at += len + rng.choice([0, 1, 8, 100]).unwrap();
        }
        (new, runs)
    }

    fn assert_reuse_is_exact(rng: &mut Rng, packed: &[u8], old: &[u8]) {
        let edits = rng.choice([1, 5, 500]).unwrap();
        let (new, runs) = edited(rng, old, edits);
        let reused = reuse::reuse(&decoded(packed, old.len()), b"head", &new, &runs).unwrap();
        let plain = snap::raw::Decoder::new().decompress_vec(&reused).unwrap();
        assert!(plain == [b"head", &new[..]].concat());
    }

    #[test]
    fn reused_elements_give_the_edited_bytes() {
        for seed in 0..200 {
            println!("seed {seed}");
            let rng = &mut Rng::with_seed(seed);
            let old = sample(rng);
            let packed = snap::raw::Encoder::new().compress_vec(&old).unwrap();
            assert_reuse_is_exact(rng, &packed, &old);
        }
    }

    #[test]
    fn reusing_again_and_again_stays_about_as_small_as_compressing_afresh() {
        let rng = &mut Rng::with_seed(1);
        let words = ["ironic ", "deposits ", "sleep ", "above the ", "foxes "];
        let mut text = |words_wanted| -> Vec<u8> {
            let chosen = (0..words_wanted).map(|_| rng.choice(words).unwrap());
            chosen.flat_map(str::bytes).collect()
        };
        let mut plain = text(5000);
        let (mut packed, mut reuses) = (compress(&[&plain]).unwrap(), 0);
        for edit in 0..300 {
            let (at, word) = (edit * 100, text(4));
            plain[at..][..word.len()].copy_from_slice(&word);
            let runs = [0..at, at + word.len()..plain.len()].map(|kept| Run {
                old: kept.start,
                new: kept.start,
                len: kept.len(),
            });
            let afresh = compress(&[&plain]).unwrap();
            let reused = recompress(&decoded(&packed, plain.len()), &[], &plain, &runs);
            reuses += usize::from(reused.is_some());
            packed = reused.unwrap_or(afresh.clone());
            assert!(packed.len() * 100 < afresh.len() * 105, "edit {edit}");
        }
        assert!(reuses > 150, "{reuses} reuses");
    }

    #[test]
    fn fuzz_snappy() {
        let short_stream = |seed| {
            let plain = sample(&mut Rng::with_seed(seed));
            compress(&[&plain[..plain.len().min(3000)]]).unwrap()
        };
        let seeds: Vec<Vec<u8>> = (0..20).map(short_stream).collect();
        keepone_base::fuzz::run("Snappy", &seeds, 1000, |packed| {
            // The size that the stream claims, however large, is what a page's header would say.
            let size = get_varint(packed).map_or(0, |(size, _)| size as usize);
            first_bytes(packed, size, size / 2);
            if let Some(plain) = first_bytes(packed, size, usize::MAX) {
                assert_reuse_is_exact(&mut Rng::with_seed(packed.len() as u64), packed, &plain);
                assert_eq!(snap::raw::Decoder::new().decompress_vec(packed), Ok(plain));
            }
        });
    }
}
