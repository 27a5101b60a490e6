//! Brace expansion: `a{b,c}` and `{1..3}`.

use crate::syntax::{Part, Word};
use crate::value::BELOW;

const MAX_WORDS: usize = 10_000;
const MAX_ATOMS: usize = 2_000_000;
/// A longer run of numbers stands as one unknown number.
const MAX_SEQUENCE: u64 = 100;

/// One unquoted character of a word, or a whole part in which braces mean nothing.
#[derive(Clone, Copy)]
enum Atom<'a> {
    Bare(char),
    Other(&'a Part),
}

/// A pair of braces that expands.
struct Group<'a> {
    /// The positions of `{` and `}` among the atoms.
    open: usize,
    close: usize,
    options: Vec<Vec<Atom<'a>>>,
}

pub fn has_braces(word: &Word) -> bool {
    let has = |c| {
        word.iter()
            .any(|part| matches!(part, Part::Bare(text) if text.contains(c)))
    };
    has('{') && has('}')
}

/// The words that `word` stands for. `None` if they are too many.
pub fn expand(word: &Word) -> Option<Vec<Word>> {
    let atoms = word.iter().flat_map(|part| match part {
        Part::Bare(text) => text.chars().map(Atom::Bare).collect(),
        other => vec![Atom::Other(other)],
    });
    let mut pending = vec![atoms.collect::<Vec<_>>()];
    let mut done = Vec::new();
    let mut budget = MAX_ATOMS;
    while let Some(atoms) = pending.pop() {
        match first_group(&atoms) {
            None => done.push(assemble(&atoms)),
            Some(Group {
                open,
                close,
                options,
            }) => {
                let before = atoms.get(..open)?;
                let after = atoms.get(close + 1..)?;
                budget = budget.checked_sub(atoms.len().saturating_mul(options.len()))?;
                pending.extend(
                    options
                        .iter()
                        .rev()
                        .map(|option| [before, option, after].concat()),
                );
            }
        }
        if pending.len() + done.len() > MAX_WORDS {
            return None;
        }
    }
    Some(done)
}

/// The first group to close that has a comma or is a sequence.
fn first_group<'a>(atoms: &[Atom<'a>]) -> Option<Group<'a>> {
    // For each group that is open, the positions of its `{` and its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (index, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Bare('{') => open.push(vec![index]),
            Atom::Bare(',') => {
                if let Some(cuts) = open.last_mut() {
                    cuts.push(index);
                }
            }
            Atom::Bare('}') => {
                let Some(mut cuts) = open.pop() else { continue };
                let start = *cuts.first()?;
                cuts.push(index);
                let pieces = cuts
                    .iter()
                    .zip(cuts.iter().skip(1))
                    .filter_map(|(from, to)| atoms.get(from + 1..*to));
                let options = if cuts.len() > 2 {
                    Some(pieces.map(<[_]>::to_vec).collect())
                } else {
                    sequence(atoms.get(start + 1..index)?)
                };
                if let Some(options) = options {
                    return Some(Group {
                        open: start,
                        close: index,
                        options,
                    });
                }
            }
            _ => {}
        }
    }
    None
}

/// The options of `{1..9}`, `{01..10..2}` or `{a..z}`.
fn sequence<'a>(inside: &[Atom]) -> Option<Vec<Vec<Atom<'a>>>> {
    if inside.len() >= 64 {
        return None;
    }
    let mut text = String::new();
    for atom in inside {
        let Atom::Bare(c) = atom else { return None };
        text.push(*c);
    }
    let mut bounds = text.split("..");
    let from = bounds.next()?;
    let to = bounds.next()?;
    let step = bounds
        .next()
        .map_or(Some(1), |step| step.parse::<i64>().ok())?
        .unsigned_abs()
        .max(1);
    let letter = |text: &str| {
        text.parse::<char>()
            .ok()
            .filter(char::is_ascii_alphabetic)
            .map(|c| c as i64)
    };
    let numbers = from.parse::<i64>().ok().zip(to.parse::<i64>().ok());
    let (first, last) = numbers.or_else(|| letter(from).zip(letter(to)))?;
    let count = first.abs_diff(last) / step;
    if count > MAX_SEQUENCE {
        return Some(vec![vec![Atom::Bare(BELOW)]]);
    }
    let width = if [from, to]
        .iter()
        .any(|bound| bound.len() > 1 && bound.starts_with('0'))
    {
        from.len().max(to.len())
    } else {
        0
    };
    let item = |index: u64| {
        let value = if last >= first {
            first.saturating_add_unsigned(index * step)
        } else {
            first.saturating_sub_unsigned(index * step)
        };
        let text = if numbers.is_some() {
            format!("{value:0width$}")
        } else {
            char::from(value as u8).to_string()
        };
        text.chars().map(Atom::Bare).collect()
    };
    Some((0..=count).map(item).collect())
}

fn assemble(atoms: &[Atom]) -> Word {
    let mut word = Word::new();
    for atom in atoms {
        match (atom, word.last_mut()) {
            (Atom::Bare(c), Some(Part::Bare(text))) => text.push(*c),
            (Atom::Bare(c), _) => word.push(Part::Bare(c.to_string())),
            (Atom::Other(part), _) => word.push((*part).clone()),
        }
    }
    word
}
