//! Masks output that comes in pieces, where a secret may lie across two of them.

use std::collections::BTreeSet;

use memchr::memmem;

use crate::secrets::finder::Finder;
use crate::secrets::shapes::{KEY_END, KEY_START};

/// No private key is longer than this.
const LONGEST_SECRET: usize = 16 << 10;
/// A line that is longer than this is passed on in parts.
const LONGEST_LINE: usize = 1 << 20;

/// How much of the output so far can be masked without seeing more: its whole lines, up to a key
/// that has not ended.
pub fn settled_length(pending: &[u8]) -> usize {
    let mut length = memchr::memrchr2(b'\n', b'\r', pending).map_or(0, |end| end + 1);
    if pending.len() - length > LONGEST_LINE {
        let (front, _) = pending.split_at(pending.len() - LONGEST_SECRET);
        let gap = front.iter().rposition(|byte| b" ,\"".contains(byte));
        length = gap.filter(|gap| *gap > length).unwrap_or(front.len());
    }
    let (front, _) = pending.split_at(length);
    let (earlier, recent) = front.split_at(length.saturating_sub(LONGEST_SECRET));
    match memmem::rfind(recent, KEY_START.as_bytes()) {
        Some(start) if memmem::rfind(recent, KEY_END.as_bytes()) < Some(start) => {
            earlier.len() + start
        }
        _ => length,
    }
}

/// Masks one piece of output, and adds the names of its secrets to `names`. Bytes that are not
/// UTF-8 pass as they are.
pub fn masked(finder: &Finder, bytes: &[u8], names: &mut BTreeSet<String>) -> Vec<u8> {
    let mut masked = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let mut text = chunk.valid().to_owned();
        // Binary data falls into very many pieces that are too short to hold anything.
        if text.len() >= 6 {
            names.extend(finder.mask(&mut text).into_iter().map(str::to_owned));
        }
        masked.extend(text.as_bytes());
        masked.extend(chunk.invalid());
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_masked_the_same_wherever_it_is_cut() {
        let line = "QUJD".repeat(16);
        let token = format!("ghp_{}", "R8vQ2mZ7xK4b".repeat(3));
        let key =
            format!("{KEY_START}PRIVATE KEY-----\n{line}\n{line}\n{KEY_END} PRIVATE KEY-----");
        let output = [format!("né {token}\n{key}\n").as_bytes(), b"\xff done"].concat();
        let mask = |bytes: &[u8]| masked(&Finder::default(), bytes, &mut BTreeSet::new());
        let whole = mask(&output);
        assert!(whole.ends_with(b"a private key]\n-----END PRIVATE KEY-----\n\xff done"));
        for cut in 0..output.len() {
            let (first, second) = output.split_at(settled_length(output.split_at(cut).0));
            assert_eq!([mask(first), mask(second)].concat(), whole, "{cut}");
        }
    }
}
