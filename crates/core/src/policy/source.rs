//! The text of a policy's files, one after the other. Every span of a policy is a byte range in it.

use std::sync::OnceLock;

use crate::policy::shared::Sources;
use crate::policy::{PATH, PolicyError};
use crate::text;

#[derive(Debug, Clone)]
pub struct Source {
    pub text: String,
    /// Each file's path, and the offset at which it starts.
    files: Vec<(&'static str, usize)>,
    /// Where each line starts, once that is asked for.
    line_starts: OnceLock<Vec<usize>>,
}

/// The line that holds some byte.
pub struct Line {
    pub path: &'static str,
    /// Its number in that file, from 1.
    pub number: usize,
    pub start: usize,
}

/// One of the files that were joined.
struct File<'a> {
    path: &'static str,
    start: usize,
    text: &'a str,
}

impl Source {
    pub(super) fn of(sources: &Sources) -> Self {
        let mut text = String::new();
        let mut files = Vec::new();
        for (path, own) in sources.files() {
            // The line end keeps an error at the very end of one file from being placed in the
            // next.
            if !files.is_empty() {
                text.push('\n');
            }
            files.push((path, text.len()));
            text.push_str(text::without_bom(own));
        }
        Self {
            text,
            files,
            line_starts: OnceLock::new(),
        }
    }

    /// Drops the copies that no `extends` leads to.
    pub(super) fn keep_files(&mut self, count: usize) {
        if let Some((_, start)) = self.files.get(count) {
            self.text.truncate(start.saturating_sub(1));
        }
        self.files.truncate(count);
    }

    pub fn paths(&self) -> impl Iterator<Item = &'static str> {
        self.files.iter().map(|(path, _)| *path)
    }

    /// Each file's offset and text.
    pub(super) fn texts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.files
            .iter()
            .map(|(_, start)| (*start, self.file_at(*start).text))
    }

    /// Gives an error the file that its offset lies in.
    pub(super) fn locate(&self, error: PolicyError) -> PolicyError {
        let File { path, start, text } = self.file_at(error.span.start);
        PolicyError {
            path,
            span: error.span.start.saturating_sub(start)..error.span.end.saturating_sub(start),
            source: text.to_owned(),
            ..error
        }
    }

    /// The file that holds a byte.
    fn file_at(&self, offset: usize) -> File<'_> {
        let next = self.files.partition_point(|(_, start)| *start <= offset);
        let (path, start) = self
            .files
            .get(next.saturating_sub(1))
            .copied()
            .unwrap_or((PATH, 0));
        let end = self
            .files
            .get(next)
            .map_or(self.text.len(), |(_, start)| start - 1);
        let text = self.text.get(start..end).unwrap_or_default();
        File { path, start, text }
    }

    pub fn line_at(&self, offset: usize) -> Line {
        let starts = self.line_starts.get_or_init(|| {
            let after_breaks = self.text.match_indices('\n').map(|(at, _)| at + 1);
            [0].into_iter().chain(after_breaks).collect()
        });
        let file = self.file_at(offset);
        let up_to_it = starts.partition_point(|start| *start <= offset);
        let in_earlier_files = starts.partition_point(|start| *start < file.start);
        Line {
            path: file.path,
            number: up_to_it - in_earlier_files,
            start: starts.get(up_to_it.saturating_sub(1)).copied().unwrap_or(0),
        }
    }
}
