//! What the built-in rule `stale-docs` finds, and how it is said.

use checkrein_shell::text::printable;

use crate::diagnostic::Place;
use crate::text::some_of;

const MAX_PLACES: usize = 5;

/// Something that has gone, and the lines of living pages that still use it.
#[derive(Debug, Clone)]
pub struct Stale {
    /// What it is, such as "flag".
    pub noun: &'static str,
    pub name: String,
    /// What took its place.
    pub now: Option<String>,
    pub places: Vec<Place>,
}

impl Stale {
    /// The pages, each once.
    pub fn pages(&self) -> Vec<&str> {
        let mut pages: Vec<_> = self
            .places
            .iter()
            .map(|place| place.path.as_str())
            .collect();
        pages.dedup();
        pages
    }

    /// Each page's first line comes before any page's second, so that a short list names the most
    /// pages.
    pub fn lines(&self) -> String {
        let by_page = self.places.chunk_by(|one, next| one.path == next.path);
        let mut ranked: Vec<_> = by_page
            .flat_map(|places| places.iter().enumerate())
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let more = ranked.len().saturating_sub(MAX_PLACES);
        ranked.truncate(MAX_PLACES);
        ranked.sort_by_key(|(_, place)| (&place.path, place.span));
        let lines: Vec<_> = ranked
            .iter()
            .map(|(_, place)| place.line_address())
            .collect();
        let shown = some_of(&lines, MAX_PLACES);
        if more == 0 {
            shown
        } else {
            format!("{shown} and {more} more (search the docs for it)")
        }
    }

    pub fn sentence(&self) -> String {
        let fate = match &self.now {
            Some(now) => format!("is now `{}`", printable(now)),
            None => "is gone".into(),
        };
        let verb = if self.places.len() == 1 {
            "uses"
        } else {
            "use"
        };
        format!(
            "the {} `{}` {fate}, but {} still {verb} it",
            self.noun,
            printable(&self.name),
            self.lines()
        )
    }
}
