//! Whose change it is: a person's, or a conversation's.

pub mod contributors;
pub mod timeline;
