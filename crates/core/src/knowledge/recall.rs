//! Ranks notes by their text, by the paths that they concern, and by how they link to each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::docs::pages::Format;
use crate::ids::RepoPath;
use crate::knowledge::links::Links;
use crate::knowledge::note::Note;
use crate::knowledge::query::{Counts, Query};
use crate::note_kind::NoteKind;
use crate::parallel;
use crate::search::Search;
use crate::text::clipped;
use crate::ticket::permissions::is_named;

/// BM25's k1. With the usual 1.2, a long note that names each word in passing beats the one that
/// dwells on the subject.
const SATURATION: f64 = 5.0;
/// BM25's b.
const LENGTH_WEIGHT: f64 = 0.75;
// The weights below stand beside the best match by text, which counts 1.
/// For a note whose own `paths` name a file of the work.
const DECLARED_WEIGHT: f64 = 0.6;
/// For a note that only mentions such a file. Many do so in passing.
const MENTION_WEIGHT: f64 = 0.15;
/// For a note that such a file cites.
const CITED_WEIGHT: f64 = 0.3;
/// The share of a good match's score that each note which it cites gets.
const LINK_WEIGHT: f64 = 0.15;
/// A match that cites more notes than this is a list, and lends less to each.
const USUAL_LINKS: f64 = 5.0;
/// Puts a note that is asked for by its id above any other.
const ID_WEIGHT: f64 = 10.0;
/// A superseded note still explains the code that was written under it, so it only steps behind its
/// successor.
const SUPERSEDED_WEIGHT: f64 = 0.95;
/// Only the best matches lend weight to their neighbours.
const LENDERS: usize = 10;

/// A file that the work touches. Its text is empty if it does not exist yet.
pub struct SourceFile {
    pub path: RepoPath,
    pub text: String,
}

pub struct Hit<'a> {
    pub note: &'a Note,
    pub score: f64,
    pub excerpt: String,
    pub superseded_by: Option<&'a str>,
}

/// A line of one note that cites others.
struct Citation {
    from: usize,
    to: BTreeSet<usize>,
    counts: Counts,
}

fn citations(notes: &[Note], links: &Links, query: &Query) -> Vec<Citation> {
    let of_note = |(from, note): &(usize, &Note)| {
        let mut own = Vec::new();
        for line in links.likely_lines(&note.body) {
            let mut to = links.within(line);
            to.retain(|to| to != from);
            if !to.is_empty() {
                own.push(Citation {
                    from: *from,
                    to: BTreeSet::from_iter(to),
                    counts: query.count(line),
                });
            }
        }
        own
    };
    let numbered: Vec<_> = notes.iter().enumerate().collect();
    parallel::map(&numbered, of_note)
        .into_iter()
        .flatten()
        .collect()
}

/// BM25's measure of how rare each term is among the notes.
fn rarities(query: &Query, titles: &[Counts], bodies: &[Counts]) -> Vec<f64> {
    let rarity = |term: usize| {
        let holds = |counts: &Counts| counts.of_terms.get(term) > Some(&0.0);
        let holding = titles
            .iter()
            .zip(bodies)
            .filter(|(title, body)| holds(title) || holds(body))
            .count() as f64;
        (1.0 + (bodies.len() as f64 - holding + 0.5) / (holding + 0.5)).ln()
    };
    (0..query.term_count()).map(rarity).collect()
}

/// The sum of BM25 over a note's title, its body, and the lines of other notes that cite it. Those
/// say in a few words what it is known for. The best match scores 1.
fn by_text(notes: &[Note], citations: &[Citation], query: &Query) -> Vec<f64> {
    let bodies = parallel::map(notes, |note| query.count(&note.body));
    let titles: Vec<_> = notes
        .iter()
        .map(|note| query.count(&format!("{} {}", note.title, note.concerns.join(" "))))
        .collect();
    let mut citing: Vec<_> = notes.iter().map(|_| query.count("")).collect();
    for citation in citations {
        for to in &citation.to {
            if let Some(sum) = citing.get_mut(*to) {
                sum.add(&citation.counts);
            }
        }
    }
    let rarities = rarities(query, &titles, &bodies);
    let mut scores = vec![0.0; notes.len()];
    for texts in [titles, bodies, citing] {
        let lengths = texts.iter().map(|text| text.length);
        let mean_length = lengths.sum::<f64>().max(1.0) / notes.len() as f64;
        for (score, text) in scores.iter_mut().zip(&texts) {
            let half =
                SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * text.length / mean_length);
            for (count, rarity) in text.of_terms.iter().zip(&rarities) {
                *score += rarity * count / (count + half);
            }
        }
    }
    let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    scores.iter().map(|score| score / best).collect()
}

/// Scores 1 if a note's `concern` is this very file, and less if it is a pattern for it or a
/// neighbour.
fn closeness(concern: &String, path: &str) -> f64 {
    let own = Path::new(concern.trim_start_matches("./"));
    let other = Path::new(path);
    if own == other {
        1.0
    } else if is_named(std::slice::from_ref(concern), path) {
        let is_fixed = |name: &&str| !name.is_empty() && !name.contains('*');
        let fixed_names = concern.split('/').filter(is_fixed).count();
        (0.3 + 0.15 * fixed_names as f64).min(0.8)
    } else if own.starts_with(other) {
        0.6
    } else if own.parent() == other.parent() && own.components().count() > 2 {
        0.25
    } else {
        0.0
    }
}

/// How closely each note concerns the files of the work.
fn by_path(notes: &[Note], sources: &[SourceFile]) -> Vec<f64> {
    if sources.is_empty() {
        return vec![0.0; notes.len()];
    }
    let names = || sources.iter().flat_map(|source| source.path.split('/'));
    // A line can name such a file only by one of those names, by a wildcard, or with escapes.
    let signs = Search::of(names().chain(["*", "?", "{", "<", "\\"]));
    parallel::map(notes, |note| {
        let domain = note.path.rsplit('/').nth(1);
        let is_of_domain = note.kind == NoteKind::Doc && names().any(|name| Some(name) == domain);
        let mut best: f64 = if is_of_domain { 0.3 } else { 0.0 };
        for concern in note.concerned_in(signs.lines(&note.body)) {
            for source in sources {
                best = best.max(closeness(&concern, &source.path));
            }
        }
        if note.concerns.is_empty() {
            best * MENTION_WEIGHT
        } else {
            best * DECLARED_WEIGHT
        }
    })
}

/// For each superseded note, the one that stands now. Either of the two may name the other, but
/// only a note's own status ends it, since a newer one often replaces just a part.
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

fn excerpt(note: &Note, query: &Query) -> String {
    let sentences: Vec<_> = note
        .prose()
        .flat_map(|block| block.split_inclusive(". "))
        .collect();
    let best = sentences
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|(_, sentence)| {
            query
                .count(sentence)
                .of_terms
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

/// What each note gains from the best matches and the source files that cite it.
fn by_links(
    links: &Links,
    citations: &[Citation],
    direct: &[f64],
    sources: &[SourceFile],
) -> Vec<f64> {
    let mut gains = vec![0.0; direct.len()];
    let mut add = |index: usize, gain: f64| {
        if let Some(sum) = gains.get_mut(index) {
            *sum += gain;
        }
    };
    for (lender, score) in best_first(direct).into_iter().take(LENDERS) {
        let own = citations.iter().filter(|citation| citation.from == lender);
        let cited: BTreeSet<_> = own.flat_map(|citation| &citation.to).collect();
        let share = LINK_WEIGHT / (cited.len() as f64 / USUAL_LINKS).max(1.0).sqrt();
        for to in cited {
            add(*to, share * score);
        }
    }
    let code = sources
        .iter()
        .filter(|source| Format::of(&source.path).is_none());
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
    let query = Query::new(words);
    let links = Links::new(notes);
    let citations = citations(notes, &links, &query);
    let direct: Vec<_> = by_text(notes, &citations, &query)
        .iter()
        .zip(by_path(notes, sources))
        .map(|(text, path)| text + path)
        .collect();
    let successors = successors(notes, &links);
    let mut scores: Vec<_> = direct
        .iter()
        .zip(by_links(&links, &citations, &direct, sources))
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
            excerpt: excerpt(note, &query),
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

    fn found(pages: &[(&str, &str)], words: &str) -> Vec<RepoPath> {
        let notes = read(pages);
        let hits = rank(&notes, words, &[], 5);
        hits.iter().map(|hit| hit.note.path.clone()).collect()
    }

    #[test]
    fn a_note_that_dwells_on_a_word_beats_one_that_names_them_all_in_passing() {
        let filler = "Parcels leave each day. ".repeat(50);
        let passing = format!("# One\n\nRefunds wait. Carts are slow. {filler}");
        let dwelling = format!("# Two\n\n{}{filler}", "Refunds go back. ".repeat(8));
        let other = format!("# Three\n\nTrucks are slow. {filler}");
        let pages = [("a.md", &*passing), ("b.md", &dwelling), ("c.md", &other)];
        assert_eq!(found(&pages, "slow refunds")[0], "b.md");
    }

    #[test]
    fn words_side_by_side_count_for_more() {
        let pages = [
            ("a.md", "# One\n\nRound the corners, then count totals."),
            ("b.md", "# Two\n\nCount corners, then round the totals."),
        ];
        assert_eq!(found(&pages, "rounding totals"), ["b.md", "a.md"]);
    }

    #[test]
    fn a_note_is_found_by_the_words_that_others_cite_it_with() {
        let pages = [
            ("adr/0001-a.md", "# One\n\nKeep cents."),
            ("adr/0002-b.md", "# Two\n\nKeep a key for each call."),
            (
                "c.md",
                "# Three\n\nPrices follow ADR-1.\nRetries follow ADR-2.",
            ),
        ];
        let mut decisions = found(&pages, "retries");
        decisions.retain(|path| path != "c.md");
        assert_eq!(decisions, ["adr/0002-b.md", "adr/0001-a.md"]);
    }
}
