//! Commits and the files that they change, as git reports them.

#[derive(Debug, Clone, Default)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub email: String,
    /// Seconds since 1970.
    pub authored_at: u64,
    pub message: String,
    /// A merge has none.
    pub differences: Vec<Difference>,
}

impl Commit {
    pub fn short_id(&self) -> &str {
        self.id.get(..7).unwrap_or(&self.id)
    }

    pub fn touches(&self, path: &str) -> bool {
        self.differences
            .iter()
            .any(|difference| difference.path == path)
    }

    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

/// The id of a file's content. `None` where there is no file.
pub type Blob = Option<String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub path: String,
    pub before: Blob,
    pub after: Blob,
}
