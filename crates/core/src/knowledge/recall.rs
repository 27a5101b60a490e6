//! Ranks notes by their text, by the paths that they concern, and by how they link to each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::knowledge::links::Links;
use crate::knowledge::note::Note;
use crate::knowledge::words::{pieces, stem, terms};
use crate::note_kind::NoteKind;
use crate::text::clipped;
use crate::ticket::permissions::is_named;

// BM25's usual constants.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
const TITLE_WEIGHT: f64 = 1.0;
// The weights below stand beside the best match by text, which counts 1.
/// For a note whose own `paths` name a file of the work.
const DECLARED_WEIGHT: f64 = 0.6;
/// For a note that only mentions such a file. Many do so in passing.
const MENTION_WEIGHT: f64 = 0.15;
/// For a note that such a file cites.
const CITED_WEIGHT: f64 = 0.3;
/// The share of a good match's score that each note which it cites gets.
const LINK_WEIGHT: f64 = 0.2;
const BACKLINK_WEIGHT: f64 = 0.03;
/// A match that cites more notes than this is a list, and lends less to each.
const USUAL_LINKS: f64 = 5.0;
/// Puts a note that is asked for by its id above any other.
const ID_WEIGHT: f64 = 10.0;
/// A superseded note still explains the code that was written under it, so it only steps behind its successor.
const SUPERSEDED_WEIGHT: f64 = 0.95;
/// Only the best matches lend weight to their neighbours.
const LENDERS: usize = 10;

/// A file that the work touches. Its text is empty if it does not exist yet.
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

pub struct Hit<'a> {
    pub note: &'a Note,
    pub score: f64,
    pub excerpt: String,
    pub superseded_by: Option<&'a str>,
}

/// How often each of `wanted` stands in `text`, and its length in words.
fn counts(text: &str, wanted: &[String]) -> (Vec<f64>, f64) {
    let mut counts = vec![0.0; wanted.len()];
    let mut length = 0.0;
    // Stemming is the costly part, and a stem starts as its word does.
    let may_match = |word: &str| {
        wanted.iter().any(|term| {
            !term.is_ascii()
                || term
                    .bytes()
                    .zip(word.bytes())
                    .take(term.len().saturating_sub(1).clamp(1, 4))
                    .all(|(a, b)| a == b.to_ascii_lowercase())
        })
    };
    for word in pieces(text) {
        length += 1.0;
        let found = may_match(word)
            .then(|| stem(word))
            .and_then(|own| wanted.iter().position(|term| *term == own));
        if let Some(count) = found.and_then(|index| counts.get_mut(index)) {
            *count += 1.0;
        }
    }
    (counts, length)
}

fn by_text(notes: &[Note], wanted: &[String]) -> Vec<f64> {
    let counted: Vec<_> = notes
        .iter()
        .map(|note| {
            (
                counts(&note.body, wanted),
                counts(
                    &format!("{} {}", note.title, note.concerns.join(" ")),
                    wanted,
                )
                .0,
            )
        })
        .collect();
    let total = notes.len() as f64;
    let mean_length = counted
        .iter()
        .map(|((_, length), _)| length)
        .sum::<f64>()
        .max(1.0)
        / total;
    let rarity = |index: usize| {
        let holding = counted
            .iter()
            .filter(|((body, _), title)| {
                [body, title]
                    .iter()
                    .any(|counts| counts.get(index) > Some(&0.0))
            })
            .count() as f64;
        (1.0 + (total - holding + 0.5) / (holding + 0.5)).ln()
    };
    let rarities: Vec<_> = (0..wanted.len()).map(rarity).collect();
    let score = |((body, length), title): &((Vec<f64>, f64), Vec<f64>)| {
        let frequencies = body.iter().zip(title).map(|(body, title)| {
            body / (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / mean_length)
                + TITLE_WEIGHT * title
        });
        frequencies
            .zip(&rarities)
            .map(|(frequency, rarity)| rarity * frequency / (frequency + SATURATION))
            .sum::<f64>()
    };
    let scores: Vec<_> = counted.iter().map(score).collect();
    let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    scores.iter().map(|score| score / best).collect()
}

/// Scores 1 for a note about this very file, and less for one about its neighbour.
fn by_path(note: &Note, paths: &[String]) -> f64 {
    let closeness = |concern: &String, path: &String| {
        let own = Path::new(concern.trim_start_matches("./"));
        let other = Path::new(path);
        if own == other {
            1.0
        } else if is_named(std::slice::from_ref(concern), path) {
            (0.3 + 0.15
                * concern
                    .split('/')
                    .filter(|name| !name.is_empty() && !name.contains('*'))
                    .count() as f64)
                .min(0.8)
        } else if own.starts_with(other) {
            0.6
        } else if own.parent() == other.parent() && own.components().count() > 2 {
            0.25
        } else {
            0.0
        }
    };
    let domain = note
        .path
        .rsplit('/')
        .nth(1)
        .filter(|_| note.kind == NoteKind::Doc);
    let of_domain = if paths
        .iter()
        .any(|path| path.split('/').any(|name| Some(name) == domain))
    {
        0.3
    } else {
        0.0
    };
    let concerned = if paths.is_empty() {
        Vec::new()
    } else {
        note.concerned()
    };
    concerned
        .iter()
        .flat_map(|concern| paths.iter().map(move |path| closeness(concern, path)))
        .fold(of_domain, f64::max)
}

/// For each superseded note, the one that stands now. Either of the two may name the other, but only a note's own status
/// ends it, since a newer one often replaces just a part.
fn successors(notes: &[Note], links: &Links) -> BTreeMap<usize, usize> {
    let mut next = BTreeMap::new();
    for (index, note) in notes.iter().enumerate() {
        for clause in note.status.split("uper").skip(1) {
            let Some(&other) = links.within(clause).first() else {
                continue;
            };
            let is_passive = clause.starts_with("seded") || clause.starts_with("ceded");
            let (old, new) = if is_passive {
                (index, other)
            } else {
                (other, index)
            };
            if notes.get(old).is_some_and(Note::is_superseded) {
                next.entry(old).or_insert(new);
            }
        }
    }
    // The bound ends a cycle.
    let latest = |from: usize| {
        std::iter::successors(Some(from), |index| next.get(index).copied())
            .take(20)
            .last()
            .unwrap_or(from)
    };
    next.keys()
        .map(|index| (*index, latest(*index)))
        .filter(|(old, new)| old != new)
        .collect()
}

fn excerpt(note: &Note, wanted: &[String]) -> String {
    let sentences: Vec<_> = note
        .prose()
        .flat_map(|block| block.split_inclusive(". "))
        .collect();
    let best = sentences
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|(_, sentence)| {
            counts(sentence, wanted)
                .0
                .iter()
                .filter(|count| **count > 0.0)
                .count()
        });
    clipped(
        &sentences
            .iter()
            .skip(best.map_or(0, |(index, _)| index))
            .take(2)
            .copied()
            .collect::<Vec<_>>()
            .join(" "),
        200,
    )
}

fn best_first(scores: &[f64]) -> Vec<(usize, f64)> {
    let mut order: Vec<_> = scores
        .iter()
        .copied()
        .enumerate()
        .filter(|(_, score)| *score > 0.0)
        .collect();
    order.sort_by(|a, b| b.1.total_cmp(&a.1));
    order
}

/// What each note gains from its links to the best matches, and from the source files that cite it.
fn by_links(notes: &[Note], links: &Links, direct: &[f64], sources: &[SourceFile]) -> Vec<f64> {
    let mut gains = vec![0.0; notes.len()];
    let mut add = |index: usize, gain: f64| {
        if let Some(sum) = gains.get_mut(index) {
            *sum += gain;
        }
    };
    let lenders: BTreeMap<_, _> = best_first(direct).into_iter().take(LENDERS).collect();
    for (from, note) in notes.iter().enumerate() {
        let mut cited = BTreeSet::from_iter(links.within(&note.body));
        cited.remove(&from);
        let share = LINK_WEIGHT / (cited.len() as f64 / USUAL_LINKS).max(1.0).sqrt();
        if let Some(score) = lenders.get(&from) {
            cited.iter().for_each(|to| add(*to, share * score));
        }
        add(
            from,
            BACKLINK_WEIGHT
                * cited
                    .iter()
                    .filter_map(|to| lenders.get(to).copied())
                    .fold(0.0, f64::max),
        );
    }
    let code = sources
        .iter()
        .filter(|source| !crate::paths::is_markdown(&source.path));
    for cited in code
        .flat_map(|source| links.within(&source.text))
        .collect::<BTreeSet<_>>()
    {
        add(cited, CITED_WEIGHT);
    }
    gains
}

/// Best first.
pub fn rank<'a>(
    notes: &'a [Note],
    words: &str,
    sources: &[SourceFile],
    most: usize,
) -> Vec<Hit<'a>> {
    let wanted: Vec<_> = terms(words).into_iter().take(200).collect();
    let paths: Vec<_> = sources.iter().map(|source| source.path.clone()).collect();
    let own_score = |(text, note): (&f64, &Note)| {
        text + by_path(note, &paths)
            * if note.concerns.is_empty() {
                MENTION_WEIGHT
            } else {
                DECLARED_WEIGHT
            }
    };
    let direct: Vec<_> = by_text(notes, &wanted)
        .iter()
        .zip(notes)
        .map(own_score)
        .collect();
    let links = Links::new(notes);
    let successors = successors(notes, &links);
    let mut scores: Vec<_> = direct
        .iter()
        .zip(by_links(notes, &links, &direct, sources))
        .map(|(direct, gain)| direct + gain)
        .collect();
    for (old, new) in &successors {
        if let Some((inherited, score)) = scores.get(*old).copied().zip(scores.get_mut(*new)) {
            *score = score.max(inherited);
        }
    }
    let asked_for = links.by_id(words);
    for (index, (score, note)) in scores.iter_mut().zip(notes).enumerate() {
        if note.is_superseded() {
            *score *= SUPERSEDED_WEIGHT;
        }
        if asked_for.contains(&index) {
            *score += ID_WEIGHT;
        }
    }
    let hit = |(index, score): (usize, f64)| {
        notes.get(index).map(|note| Hit {
            note,
            score,
            excerpt: excerpt(note, &wanted),
            superseded_by: successors
                .get(&index)
                .and_then(|new| Some(notes.get(*new)?.path.as_str())),
        })
    };
    best_first(&scores)
        .into_iter()
        .take(most)
        .filter_map(hit)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pages: &[(&str, &str)]) -> Vec<Note> {
        pages
            .iter()
            .map(|(path, text)| Note::read(path, text))
            .collect()
    }

    #[test]
    fn a_newer_note_names_the_successor_but_ends_nothing() {
        for (status, successor) in [("Accepted", None), ("Superseded", Some("adr/0002-push.md"))] {
            let notes = read(&[
                ("adr/0001-poll.md", &format!("# Poll\n\nStatus: {status}\n")),
                (
                    "adr/0002-push.md",
                    "# Push\n\nStatus: Accepted, supersedes the timer of ADR-1\n",
                ),
            ]);
            let hits = rank(&notes, "ADR-1", &[], 1);
            assert_eq!(hits[0].superseded_by, successor);
        }
    }
}
